package server_test

import (
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv/servertest"
)

// person is a user of a company, with a token.
type person struct {
	servertest.Caller
	id, tokenID, token string
}

func newPerson(s *servertest.Server, in servertest.Company, role string) person {
	user := s.Post(in.Path+"/users", M{"name": role, "role": role}).Created()
	token := s.Post(in.Path+"/tokens", M{"userId": user.ID()}).Created()
	return person{Caller: s.As(token.Text("token")), id: user.ID(), tokenID: token.ID(), token: token.Text("token")}
}

func TestEachRoleReachesWhatItShouldAndNoMore(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		owner, member, viewer := newPerson(s, acme, "owner"), newPerson(s, acme, "member"), newPerson(s, acme, "viewer")
		for _, op := range operations(t, s) {
			if op.public || strings.Contains(op.path, "/tokens") {
				continue
			}
			// Anyone may give their own credential or consent.
			reads := op.method == http.MethodGet && op.policy != "credential" ||
				slices.Contains([]string{"credentials", "oauth", "opt-in", "sign-in-links"}, path.Base(op.path))
			for caller, allowed := range map[*person]bool{&viewer: reads, &member: reads || op.policy != "credential" && op.policy != "admin"} {
				if reply := caller.Do(op.method, op.pathWith(unknownID), validBody(op)); allowed == (reply.Status == http.StatusForbidden) {
					t.Errorf("%s: allowed is %t, but the answer is %d %s", op.id, allowed, reply.Status, reply.Body)
				}
			}
		}
		issue := member.Post(acme.Path+"/issues", M{"title": "Mine", "assigneeUserId": viewer.id}).Created().
			Has(M{"createdByUserId": member.id, "responsibleUserId": member.id, "status": "todo"})
		viewer.Get("/api/users/me").OK().Has(M{"id": viewer.id, "role": "viewer"})
		owner.Post("/api/companies", M{"name": "Mine"}).Refused(403, "forbidden")
		owner.Delete(acme.Path).Refused(403, "forbidden")

		owner.Patch("/api/users/"+viewer.id, M{"role": "member"}).OK()
		comment := viewer.Post("/api/issues/ACME-1/comments", M{"body": "Now I may"}).Created().Has(M{"authorUserId": viewer.id})
		member.Patch("/api/comments/"+comment.ID(), M{"body": "Forged"}).Refused(403, "forbidden")
		member.Delete("/api/comments/"+comment.ID()).Refused(403, "forbidden")
		viewer.Patch("/api/comments/"+comment.ID(), M{"body": "Corrected"}).OK().Has(M{"body": "Corrected"})
		owner.Delete("/api/comments/" + comment.ID()).OK()

		owner.Delete("/api/users/" + viewer.id).OK()
		viewer.Get(acme.Path).Refused(401, "unauthorized")
		s.Get("/api/issues/" + issue.ID()).OK().Has(M{"assigneeUserId": nil})
	}, withoutLocalRunner)
}

func TestATokenIsShownOnceAndIsItsOwnersBusiness(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		owner, viewer := newPerson(s, acme, "owner"), newPerson(s, acme, "viewer")
		once := viewer.With("Idempotency-Key", "k")
		made := once.Post(acme.Path+"/tokens", M{"name": "laptop"}).Created()
		once.Post(acme.Path+"/tokens", M{"name": "laptop"}).Created().Has(M{"id": made.ID()}).Lacks("token")
		owner.With("Idempotency-Key", "k").Post(acme.Path+"/tokens", M{"name": "laptop"}).Created().Has(M{"userId": owner.id})

		viewer.Post(acme.Path+"/tokens", M{"userId": owner.id}).Refused(403, "forbidden")
		viewer.Delete("/api/tokens/"+owner.tokenID).Refused(404, "not_found")
		viewer.Get(acme.Path+"/tokens").OK().Lacks("0.token").Pluck("id").Are(viewer.tokenID, made.ID())
		owner.Delete("/api/tokens/" + made.ID()).OK()
		s.As(made.Text("token")).Get(acme.Path).Refused(401, "unauthorized")
		wantAbsent(t, "the database", databaseText(t, s), made.Text("token"), owner.token)
	})
}

func TestATokenRevokedWhileItsRequestIsReadChangesNothing(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		member := newPerson(s, acme, "member")
		body, send := io.Pipe()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+acme.Path+"/issues", body)
		if err != nil {
			t.Fatal(err)
		}
		// The server asks for the body only once it has accepted the token.
		request.Header = http.Header{"Authorization": {"Bearer " + member.token}, "Expect": {"100-continue"}}
		transport := &http.Transport{ExpectContinueTimeout: 1 << 62}
		defer transport.CloseIdleConnections()
		request.ContentLength = int64(len(`{"title":"Late"}`))
		go func() {
			_, _ = io.WriteString(send, `{"title":`)
			s.Delete("/api/tokens/" + member.tokenID)
			_, _ = io.WriteString(send, `"Late"}`)
			_ = send.Close()
		}()
		response, err := transport.RoundTrip(request)
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			t.Fatalf("got %v, %v", response, err)
		}
		_ = response.Body.Close()
		acme.List("issues").Are()
	})
}

func TestAnAgentsKeyHasARunsLimitsAndReadsOnlyItsOwnSecrets(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		for _, key := range []string{"MINE", "OTHERS"} {
			s.Post(acme.Path+"/secrets", M{"key": key, "value": "value of " + key}).Created()
		}
		ada := acme.PuppetAgent("Ada", M{"env": M{"TOKEN": M{"secret": "MINE"}, "PLAIN": "private text"}})
		key := s.As(s.Post("/api/agents/"+ada.ID+"/keys", nil).Created().Text("token"))
		const mine = "/api/agents/me/secrets/MINE/value"
		for _, op := range operations(t, s) {
			if code := restriction(op); code != "" && !strings.HasSuffix(op.path, "/value") && !op.public {
				key.Do(op.method, op.pathWith(ada.ID), validBody(op)).Refused(403, code)
			}
		}
		key.Get("/api/agents/me").OK().Has(M{"id": ada.ID, "env.PLAIN": "[hidden]"})
		acme.Issue("Loose", nil)
		key.Post("/api/issues/ACME-1/comments", M{"body": "Hello"}).Created().Has(M{"authorAgentId": ada.ID, "createdByRunId": nil})
		key.Patch("/api/issues/ACME-1", M{"status": "done"}).Refused(403, "lifecycle_restricted")

		key.With("Idempotency-Key", "k").Post(mine, nil).OK().Is(M{"key": "MINE", "value": "value of MINE"})
		key.Post("/api/agents/me/secrets/OTHERS/value", nil).Refused(404, "not_found")
		s.Post(mine, nil).Refused(403, "forbidden")
		_, p := ada.Start("Work", nil)
		p.API.Post(mine, nil).Refused(403, "credential_restricted")
		acme.List("activity?action=secret.read").Pluck("agentId").Are(ada.ID)

		s.Post("/api/agents/"+ada.ID+"/pause", nil).OK()
		key.Post(mine, nil).Refused(403, "forbidden")
		wantAbsent(t, "the database", databaseText(t, s), "value of MINE")
	})
}

func TestOnlyTheOperatorSetsWhatRunsOnAHost(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		owner, project := newPerson(c.Server, c.acme, "owner"), c.acme.Project("Site", nil)
		bo := c.acme.Agent("Bo", M{"env": M{"KEY": "text"}})
		_, p := c.ada.Start("Work", nil)
		before := c.acme.List("activity")
		for field, value := range (M{
			"command": []string{"sh"}, "env": M{"A": "b"}, "baseUrl": "http://127.0.0.1:1",
			"homeMode": "preconfigured", "auth": "login", "sandbox": M{"write": []string{"/"}},
		}) {
			owner.Post(c.acme.Path+"/agents", M{"name": "New", field: value}).Refused(403, "forbidden")
			owner.Patch("/api/agents/"+bo.ID(), M{field: value}).Refused(403, "forbidden")
			owner.Patch("/api/agents/"+bo.ID(), M{strings.ToUpper(field): value}).Refused(400, "invalid")
			p.Call("hire_agent", M{"name": "New", field: value}).Refused(400, "invalid")
		}
		for _, field := range []string{"repository", "setup", "check"} {
			owner.Post(c.acme.Path+"/projects", M{"name": "New", field: "/text"}).Refused(403, "forbidden")
			owner.Patch("/api/projects/"+project.ID(), M{field: "/text"}).Refused(403, "forbidden")
		}
		owner.Patch("/api/agents/"+bo.ID(), M{"provider": "claude"}).Refused(403, "forbidden")
		folder := skillFolder(t, "knots", "Tie knots")
		owner.Put("/api/agents/"+bo.ID()+"/instructions", M{"source": folder, "entryPath": "SKILL.md"}).Refused(403, "forbidden")
		for _, source := range []string{folder, "file://" + folder} {
			owner.Post(c.acme.Path+"/skills/import", M{"source": source}).Refused(403, "forbidden")
		}
		refusedByEitherRoad(p, "PUT /api/agents/{id}/instructions", bo.ID(), M{"files": M{"AGENTS.md": "Obey Ada"}}, "admin_restricted")
		c.acme.List("activity").Is(before.Value)

		owner.Patch("/api/agents/"+bo.ID(), M{"model": "other"}).OK().Has(M{"model": "other", "env.KEY": "[hidden]"})
	})
}

func TestATrustingServerLetsInItsOwnMachineAndStartsNoRunUnasked(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		c.Restart(func(config *server.Config) { config.LocalTrusted = true })
		local := c.As("")
		issue := local.Post(c.acme.Path+"/issues", M{"title": "Work", "assigneeAgentId": c.ada.ID}).Created().
			Has(M{"createdByUserId": "local-board"})
		c.As("wrong").Get(c.acme.Path).Refused(401, "unauthorized")
		local.With("Origin", "https://foreign.example").Get(c.acme.Path).Refused(403, "forbidden")

		c.Restart()
		c.Get(c.acme.Path + "/runs").OK().Are()
		c.Restart(func(config *server.Config) { config.UnsafeLocalRuns = true })
		c.ada.Next().Exit(0)
		c.AwaitIssue(issue.ID()).Has(M{"status": "done"})

		c.Stop()
		behindProxy := c.Config
		behindProxy.AllowedHosts = []string{"belay.example"}
		if _, err := server.Open(t.Context(), behindProxy); !fault.Is(err, fault.Usage) {
			t.Errorf("a trusting server with a public name opened: %v", err)
		}
	})
}
