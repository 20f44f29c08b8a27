package server_test

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestARunsSecretsAreMaskedInWhatItSendsDirectly(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.Post(c.acme.Path+"/secrets", M{"key": "KEY", "value": "a secret value"}).Created()
		c.Patch("/api/agents/"+c.ada.ID, M{"env": M{"KEY": M{"secret": "KEY"}}}).OK()
		_, p := c.ada.Start("Work", nil)
		p.API.Post("/api/issues/ACME-1/comments", M{"body": p.Env["KEY"] + " and " + p.Env["BELAY_RUN_TOKEN"]}).Created().
			Has(M{"body": "[masked] and [masked]"})
		upload := operation{method: http.MethodPost, upload: true}
		upload.send(p.API, c.acme.Path+"/assets").Created()
		c.Patch("/api/secrets/"+c.acme.List("secrets").Text("0.id"), M{"value": "A note."}).OK()
		c.mentions(upload.send(p.API, c.acme.Path+"/assets").Refused(400, "invalid").Text("error"), "secrets")
	})
}

func TestAHandOverOutlivesAFailedRun(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		issue, p := c.ada.Start("Work", nil)
		p.Call("reassign_task", M{"assigneeActorId": "operator"}).OK()
		p.Exit(1)
		c.ada.Next().Exit(0)
		c.AwaitIssue(issue.ID()).Has(M{"status": "todo", "assigneeAgentId": nil, "assigneeUserId": "operator"})
	})
}

func TestADecisionDuringTheRunGivesAnotherRun(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		issue, p := c.ada.Start("Work", nil)
		c.Post("/api/approvals/"+p.Call("hire_agent", M{"name": "Cy"}).OK().Text("approvalId")+"/approve", nil).OK()
		p.Exit(0)
		c.ada.Next().Exit(0)
		c.settles(issue, "done", "succeeded", "succeeded").Pluck("wakeReason").Are("assigned", "approval_decided")
	})
}

func TestAnAgentsMentionDoesNotStartABlockedIssue(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		own, p := c.acme.PuppetAgent("Bo", nil).Start("Blocker", nil)
		blocked := c.ada.Assign("Later", M{"blockedByIssueIds": []string{own.ID()}})
		p.API.Post("/api/issues/"+blocked.ID()+"/comments", M{"body": "@Ada go"}).Created()
		c.settles(blocked, "blocked")
	})
}

func TestAKeyStartsNoChainAfreshAndReachesNoOtherRepository(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		key := c.As(c.Post("/api/agents/"+c.ada.ID+"/keys", nil).Created().Text("token"))
		there := M{
			"title": "There", "projectId": c.acme.Project("Other", M{"repository": "/srv/other"}).ID(),
			"assigneeAgentId": c.ada.ID, "status": "backlog",
		}
		key.Post(c.acme.Path+"/issues", there).Refused(404, "not_found")
		c.Post(c.acme.Path+"/issues", there).Created()
		key.Post(c.acme.Path+"/issues", there).Created()

		next := c.ada.Assign("Again", nil)
		for range 10 {
			p := c.ada.Next()
			next = key.Post(c.acme.Path+"/issues", M{"title": "Again", "assigneeAgentId": c.ada.ID}).Created().JSON
			p.Exit(0)
			c.AwaitRun(p.RunID)
		}
		c.settles(next, "blocked")
	})
}

func TestARunDeletesNoOneElsesFilesOrDocuments(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		theirs := c.acme.Issue("Theirs", nil)
		c.acme.Issue("Part", M{"parentId": theirs.ID()})
		attach := operation{method: http.MethodPost, upload: true}
		attachments := c.acme.Path + "/issues/ACME-1/attachments"
		file := attach.send(c.Caller, attachments).Created()
		c.Put("/api/issues/ACME-1/documents/plan", M{"body": "Theirs"}).OK()
		_, p := c.ada.Start("Work", nil)
		for _, path := range []string{
			"/api/issues/ACME-1", "/api/issues/ACME-1/documents/plan", "/api/attachments/" + file.ID(), "/api/assets/" + file.Text("assetId"),
		} {
			p.API.Delete(path).Want(403)
			c.Get(path).OK()
		}
		p.API.Delete("/api/attachments/" + attach.send(p.API, attachments).Created().ID()).OK()
	})
}

func TestAFiringTakesUpTheRoutinesBlockedIssue(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		path := "/api/routines/" + c.Post(c.acme.Path+"/routines", M{"title": "Sweep", "assigneeAgentId": c.ada.ID}).Created().ID()
		c.Post(path+"/triggers", M{"kind": "manual"}).Created().Has(M{"kind": "manual", "nextRunAt": nil})
		c.Post(path+"/run", nil).Created()
		c.ada.Next().Exit(1)
		c.ada.Next().Exit(1)
		issue := c.AwaitIssue("ACME-1").Has(M{"status": "blocked"})
		c.Post(path+"/run", nil).Created().Has(M{"outcome": "coalesced"})
		c.ada.Next().Exit(0)
		c.settles(issue, "done", "failed", "failed", "succeeded")
	})
}

func TestAWebhookThatJoinsALiveRunGivesAnotherRun(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		path := "/api/routines/" + c.Post(c.acme.Path+"/routines", M{"title": "Review", "assigneeAgentId": c.ada.ID}).Created().ID()
		hook := c.Post(path+"/triggers", M{"kind": "webhook"}).Created()
		deliver := func(body, outcome string) {
			signedAt(c.Server, hook.Text("secret"), time.Now(), body).Post(hook.Text("webhookPath"), body).Want(202).Has(M{"outcome": outcome})
		}
		deliver("first", "issue_created")
		p := c.ada.Next()
		deliver(strings.Repeat("x", 8000)+"END", "coalesced")
		p.Exit(0)
		c.mentions(c.ada.Next().Prompt, "not instructions", "xEND")
	})
}
