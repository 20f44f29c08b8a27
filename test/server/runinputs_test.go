package server_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testenv/servertest"
)

func (c fixture) attach(issue servertest.JSON, name, content string) servertest.JSON {
	c.t.Helper()
	return postFile(c.Caller, c.acme.Path+"/issues/"+issue.ID()+"/attachments", name, "text/plain", content).Created().JSON
}

func TestDocumentsAndAttachmentsAreFilesThatAreNeverCommitted(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		project := c.acme.Project("Wall", M{"repository": servertest.NewRepository(t).Dir})
		issue := c.acme.Issue("Climb", M{"projectId": project.ID()})
		c.attach(issue, "../../topo.txt", "older")
		newer := c.attach(issue, "TOPO.txt", strings.Repeat("x", 600<<10))
		c.Put("/api/issues/"+issue.ID()+"/documents/plan", M{"body": "Go left at the roof."}).OK()
		c.Patch("/api/issues/"+issue.ID(), M{"assigneeAgentId": c.ada.ID}).OK()
		p := c.ada.Next()
		c.mentions(p.Prompt, "attachments/topo.txt (5 bytes)", "attachments/TOPO-2.txt", "documents/plan.md", "Go left at the roof.")
		p.Must(`cd "$BELAY_INPUTS" && grep older attachments/topo.txt && grep roof documents/plan.md`)
		p.Must(`test "$(wc -c <"$BELAY_INPUTS/attachments/TOPO-2.txt")" -eq 614400 && ! touch "$BELAY_INPUTS/more"`)
		p.Exit(0)
		c.settles(issue, "done", "succeeded").Has(M{"0.delivery": "empty"})

		c.Delete("/api/attachments/" + newer.ID()).OK()
		c.Post("/api/runs/"+p.RunID+"/replays", M{}).Created()
		trial := c.ada.Next()
		c.mentions(trial.Prompt, "could not be fetched")
		trial.Must(`cd "$BELAY_INPUTS" && grep older attachments/topo.txt && test ! -e attachments/TOPO-2.txt`)
	})
}

func TestAPlanIsImplementedOnlyOnceAPersonSaysSo(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		issue, p := c.ada.Start("Plan the route", M{"workMode": "planning"})
		p.Call("finish_task", M{"disposition": "needs_review", "summary": "Go left at the roof."}).OK()
		p.Exit(0)
		c.settles(issue, "in_review", "succeeded")
		comments := "/api/issues/" + issue.ID() + "/comments"
		c.mentions(c.Post(comments, M{"body": "implement it"}).Refused(409, "conflict").String(), "workMode")
		wantAbsent(t, "the comments", c.conversation(issue), "implement it")

		c.Post(comments, M{"body": "Shorter, please.", "workMode": "planning"}).Created()
		p = c.ada.Next()
		c.mentions(p.Prompt, "## The plan\n\n```\nGo left at the roof.")
		p.API.Post(comments, M{"body": "I accept.", "workMode": "standard"}).Want(403)
		p.Call("write_document", M{"key": "plan", "body": "Go straight up."}).OK()
		asked := p.Call("request_human_input", M{"kind": "request_confirmation", "payload": M{"title": "Go?"}}).OK()
		p.Exit(0)
		c.settles(issue, "in_review", "succeeded", "succeeded")
		c.Post("/api/issues/"+issue.ID()+"/interactions/"+asked.Text("interaction.id")+"/accept", M{}).OK().Has(M{"acceptsPlan": true})
		p = c.ada.Next()
		c.mentions(p.Prompt, "Carry it out", "Go straight up.")
		p.Exit(0)
		c.settles(issue, "done", "succeeded", "succeeded", "succeeded").Has(M{"2.workMode": "standard"})
	})
}

func TestAcceptingAPlanReplacesALivePlanningRun(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		issue, p := c.ada.Start("Plan the route", M{"workMode": "planning"})
		p.Call("write_document", M{"key": "plan", "body": "Go straight up."}).OK()
		c.Post("/api/issues/"+issue.ID()+"/comments", M{"body": "implement it", "workMode": "standard"}).Created()
		p = c.ada.Next()
		c.mentions(p.Prompt, "implement it", "Go straight up.")
		p.Exit(0)
		c.settles(issue, "done", "cancelled", "succeeded").Has(M{"1.workMode": "standard"})
	})
}

func TestManyUnseenCommentsMakeABoundedPromptAndNoneIsLost(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		on := c.acme.Issue("Climb", nil)
		c.write(func(ctx context.Context, tx *store.Tx) error {
			row, err := tx.GetIssue(ctx, on.ID())
			for i := 0; i < 300 && err == nil; i++ {
				_, err = issue.PostUnread(ctx, tx, row, fmt.Sprintf("<%d> %s", i, strings.Repeat("rope ", 200)))
			}
			return err
		})
		c.Patch("/api/issues/"+on.ID(), M{"assigneeAgentId": c.ada.ID}).OK()
		p := c.ada.Next()
		if len(p.Prompt) > 140<<10 {
			t.Fatalf("the prompt has %d bytes", len(p.Prompt))
		}
		read := p.Prompt
		cursor := regexp.MustCompile(`with the cursor ([\w-]+)`).FindStringSubmatch(p.Prompt)[1]
		read += p.Call("get_task_history", M{"cursor": cursor}).OK().String()
		p.Exit(0)
		for range 2 { // what the agent has not read comes in its next prompts
			p = c.ada.Next()
			read += p.Prompt
			p.Exit(0)
		}
		c.settles(on, "done", "succeeded", "succeeded", "succeeded")
		for i := range 300 {
			if !strings.Contains(read, fmt.Sprintf("%d> rope", i)) && !strings.Contains(read, fmt.Sprintf("%d\\u003e rope", i)) {
				t.Errorf("the comment %d was never shown", i)
			}
		}
	})
}

func TestAnIssuesFolderIsCheckedToldAndInherited(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		project := c.acme.Project("Wall", M{"repository": servertest.NewRepository(t).Dir})
		for _, folder := range []string{".", "/etc", "../up", "a/../b", "a/", "a//b", ".git/hooks", "a\nb"} {
			c.Post(c.acme.Path+"/issues", M{"title": "Climb", "projectId": project.ID(), "folder": folder}).Want(400)
		}
		parent, p := c.ada.Start("Climb", M{"projectId": project.ID(), "folder": "pkg/api"})
		c.mentions(p.Prompt, "```\npkg/api\n```")
		child := c.acme.Issue("Part", M{"parentId": parent.ID(), "projectId": project.ID()}).Has(M{"folder": "pkg/api"})
		c.Patch("/api/issues/"+child.ID(), M{"projectId": c.acme.Project("Other", nil).ID()}).OK().Has(M{"folder": ""})
	})
}

func TestAReferenceToAMissingSecretIsRefusedWithTheRightName(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		stored := c.Post(c.acme.Path+"/secrets", M{"key": "MODEL_KEY.3fa9c1d2", "value": "invented"}).Created()
		ada, wrong, right := "/api/agents/"+c.ada.ID, M{"KEY": M{"secret": "MODEL_KEY"}}, M{"KEY": M{"secret": "MODEL_KEY.3fa9c1d2"}}
		for _, refused := range []servertest.Reply{
			c.Patch(ada, M{"env": wrong}),
			c.Post(c.acme.Path+"/agents", M{"name": "Bo", "env": wrong}),
			c.Post(c.acme.Path+"/connections", M{"name": "shop", "transport": "mcp_remote", "url": c.URL, "headers": wrong}),
		} {
			c.mentions(refused.Want(400).String(), "MODEL_KEY.3fa9c1d2")
		}
		const value = "sk-inventedinventedinventedinvented"
		wantAbsent(t, "the refusal", c.Patch(ada, M{"env": M{"KEY": M{"secret": value}}}).Want(400).String(), value)
		c.Patch(ada, M{"env": right}).OK()
		c.Delete("/api/secrets/" + stored.ID()).OK()
		c.Patch(ada, M{"env": right, "title": "Lead"}).OK()
	})
}

func TestAnIssueCostsWhatAllItsRunsDid(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		first, p := c.ada.Start("First", nil)
		c.uses(p, M{"inputTokens": 10, "reportedCostMicros": 300})
		p.Exit(1)
		p = c.ada.Next()
		c.uses(p, M{"inputTokens": 20, "reportedCostMicros": 400})
		p.Exit(0)
		c.settles(first, "done", "failed", "succeeded")
		second, p := c.ada.Start("Second", nil)
		c.uses(p, M{"inputTokens": 7})
		p.Exit(0)
		c.settles(second, "done", "succeeded")
		c.acme.List("issues").Has(M{"0.costMicros": nil, "0.unpricedTokens": 7, "1.costMicros": 700, "1.unpricedTokens": 0})
		c.Delete("/api/issues/" + first.ID()).OK()
		c.acme.List("usage?groupBy=issue").Has(M{
			"total.tokens": 37, "groups.0.issueIdentifier": "ACME-1", "groups.0.runs": 2, "groups.0.costMicros": 700,
			"groups.1.issueId": second.ID(),
		})
	})
}
