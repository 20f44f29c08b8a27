package server_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/authority"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/server/api"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/testenv/servertest"
	"github.com/belay/belay/internal/wire"
)

// wantRefusedByToolAndREST checks that the operation is refused in the same way through the call_api tool and through REST with
// the run's token.
func wantRefusedByToolAndREST(p *servertest.Puppet, operationID, id string, body any, code string) {
	method, path, _ := strings.Cut(operationID, " ")
	callAPI(p, operationID, id, body).Refused(403, code)
	p.API.Do(method, pathParam.ReplaceAllString(path, strings.ReplaceAll(id, " ", "%20")), body).Refused(403, code)
}

func TestAskAndPlanningModesReadButCannotWrite(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		ada, project := acme.PuppetAgent("Ada", nil), acme.Project("Site", nil)
		for _, mode := range []string{"ask", "planning"} {
			issue, p := ada.Start("Think", M{"workMode": mode, "projectId": project.ID()})
			p.Call("get_task_context", nil).OK().Has(M{"run.workMode": mode})
			p.Call("search_api", M{"query": "list projects"}).OK()
			callAPI(p, "GET /api/projects/{id}", project.ID(), nil).OK().Has(M{"ok": true, "data": project.Value})
			p.API.Get("/api/projects/" + project.ID()).OK()
			for _, op := range operations(t, s) {
				if op.policy == "write" {
					wantRefusedByToolAndREST(p, op.id, issue.ID(), validBody(op), "read_only_mode")
				}
			}
			// A run keeps the mode that it was admitted in.
			s.Patch("/api/issues/"+issue.ID(), M{"workMode": "standard"}).OK()
			wantRefusedByToolAndREST(p, createProject, acme.ID, M{"name": "New"}, "read_only_mode")
			receipts(s, p).Are()
			acme.List("activity?action=runner.api_called&runId=" + p.RunID).Pluck("details.operationId").Are("GET /api/projects/{id}")
			p.Call("report_progress", M{"body": "My answer."}).OK()
		}
		issue, p := ada.Start("Work", nil)
		s.Patch("/api/issues/"+issue.ID(), M{"workMode": "ask"}).OK()
		wantRefusedByToolAndREST(p, createProject, acme.ID, M{"name": "New"}, "read_only_mode")
		acme.List("projects").Pluck("name").Are("Site")
	})
}

func TestOnceARunHasEndedEvenASearchIsRefused(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		_, p := acme.PuppetAgent("Ada", nil).Start("Work", nil)
		// A run's endpoint closes when the run ends, so a late call can only arrive over the runner link. Call the authority
		// directly to simulate one.
		tools := authority.New(authority.Config{Store: s.Store, API: api.New(api.Config{}), MaxReceipts: 1})
		held, err := s.Store.GetRunHolder(t.Context(), p.RunID)
		if err != nil {
			t.Fatal(err)
		}
		call := func(name, arguments string) error {
			_, err := tools.Call(t.Context(), held.RunnerID, wire.ToolCall{
				Lease: wire.Lease{RunID: p.RunID, Fence: held.Fence}, CallID: name, Name: name, Arguments: []byte(arguments),
			})
			return err
		}
		calls := map[string]string{"search_api": `{"query":"list projects"}`, "get_task_context": `{}`, "report_progress": `{"body":"In time"}`}
		for name, arguments := range calls {
			if err := call(name, arguments); err != nil {
				t.Errorf("%s during the run: %v", name, err)
			}
		}
		p.API.Get(acme.Path).OK()
		p.Exit(0)
		s.AwaitRun(p.RunID)

		for name, arguments := range calls {
			if err := call(name, arguments); !fault.Is(err, fault.BindingNotAuthorized) {
				t.Errorf("%s after the run: got %v, want binding_not_authorized", name, err)
			}
		}
		p.API.Get(acme.Path).Refused(401, "unauthorized")
	})
}

func TestARunThatLostItsIssueIsRefusedBeforeItIsStopped(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		issue, p := acme.PuppetAgent("Ada", nil).Start("Work", nil)
		// Change the database directly: the API would also stop the process, which would race with the calls below.
		if err := s.Store.Write(t.Context(), acme.ID, func(ctx context.Context, tx *store.Tx) error {
			row, err := tx.GetIssue(ctx, issue.ID())
			if err != nil {
				return err
			}
			row.AssigneeAgentID = nil
			return tx.SaveIssue(ctx, db.SaveIssueParams(row))
		}); err != nil {
			t.Fatal(err)
		}
		p.Call("search_api", M{"query": "list projects"}).Refused(403, "binding_not_authorized")
		p.Call("report_progress", M{"body": "Too late"}).Refused(403, "binding_not_authorized")
		wantRefusedByToolAndREST(p, listProjects, acme.ID, nil, "binding_not_authorized")
		s.Get("/api/issues/ACME-1/comments").OK().Are()
	})
}

// restriction is the code with which the operation's policy refuses every agent, if it does.
func restriction(op operation) string {
	if op.method != http.MethodGet && (op.policy == "admin" || op.policy == "lifecycle") {
		return op.policy + "_restricted"
	}
	return map[string]string{"credential": "credential_restricted", "protocol": "protocol_operation"}[op.policy]
}

func TestRestrictedOperationsAndFieldsAreRefusedWithoutATrace(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		ada, project := acme.PuppetAgent("Ada", nil), acme.Project("Site", M{"check": "true"})
		issue, p := ada.Reach(project.ID()).Start("Work", nil)
		before := acme.List("activity")
		for _, op := range operations(t, s) {
			if code := restriction(op); code != "" {
				wantRefusedByToolAndREST(p, op.id, ada.ID, validBody(op), code)
				wantRefusedByToolAndREST(p, op.id, unknownID, M{"not": "valid"}, code)
			}
		}
		p.API.With("Accept", "text/event-stream").Get("/api/runs/"+p.RunID+"/events").Refused(403, "protocol_operation")
		for field, value := range (M{
			"status": "done", "workMode": "ask", "assigneeAgentId": nil, "assigneeUserId": "operator", "responsibleUserId": nil,
			"parentId": nil, "blockedByIssueIds": []M{}, "reopen": true, "resume": true, "interrupt": true,
		}) {
			wantRefusedByToolAndREST(p, "PATCH /api/issues/{id}", "ACME-1", M{"billingCode": "B1", field: value}, "lifecycle_restricted")
		}
		wantRefusedByToolAndREST(p, "POST /api/issues/{id}/comments", "ACME-1", M{"body": "Stop", "interrupt": true}, "lifecycle_restricted")
		for _, field := range []string{"repository", "baseBranch", "setup", "check"} {
			wantRefusedByToolAndREST(p, createProject, acme.ID, M{"name": "New", field: "/text"}, "admin_restricted")
			wantRefusedByToolAndREST(p, "PATCH /api/projects/{id}", project.ID(), M{field: ""}, "admin_restricted")
		}
		wantRefusedByToolAndREST(p, "DELETE /api/projects/{id}", project.ID(), nil, "admin_restricted")
		for _, id := range []string{strings.ToUpper(issue.ID()), "acme-1", " ACME-1 "} {
			wantRefusedByToolAndREST(p, "DELETE /api/issues/{id}", id, nil, "self_delete")
		}
		acme.List("activity").Is(before.Value)
		receipts(s, p).Are()
		s.Get("/api/issues/ACME-1").OK().Has(M{"billingCode": nil, "status": "in_progress"})

		callAPI(p, "PATCH /api/issues/{id}", "ACME-1", M{"billingCode": "B1"}).OK().Has(M{"ok": true, "data.billingCode": "B1"})
	})
}

func TestEachSwitchTakesAwayOnlyTheAPI(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		ada := acme.PuppetAgent("Ada", M{"apiTools": true})
		wantClosed := func(p *servertest.Puppet) {
			p.Call("search_api", M{"query": "list projects"}).Refused(403, "tool_not_advertised")
			wantRefusedByToolAndREST(p, listProjects, acme.ID, nil, "tool_not_advertised")
			p.Call("hire_agent", M{"name": "Cy"}).Refused(403, "tool_not_advertised")
			p.Call("get_task_context", nil).OK()
			p.Exit(0)
			s.AwaitRun(p.RunID)
		}
		_, p := ada.Start("Switched off while it runs", nil)
		callAPI(p, listProjects, "", nil).OK()
		s.Patch("/api/agents/"+ada.ID, M{"apiTools": false}).OK()
		wantClosed(p)

		s.Patch("/api/agents/"+ada.ID, M{"apiTools": true}).OK()
		for _, option := range []servertest.Option{
			func(c *server.Config) { c.APITools.Disabled = true },
			func(c *server.Config) {
				c.APITools.Disabled, c.APITools.CompanyIDs = false, map[string]bool{unknownID: true}
			},
		} {
			s.Restart(option)
			_, p := ada.Start("Switched off by the operator", nil)
			wantAbsent(t, "the tools", p.Tools.Get("/tools").OK().Pluck("name").String(), "search_api", "call_api", "hire_agent")
			wantClosed(p)
		}
	})
}
