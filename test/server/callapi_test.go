package server_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv/servertest"
)

const (
	createProject = "POST /api/companies/{companyId}/projects"
	listProjects  = "GET /api/companies/{companyId}/projects"
)

// callAPI runs an operation as the agent. Its id and its body are optional.
func callAPI(p *servertest.Puppet, operationID, id string, body any) servertest.Reply {
	arguments := M{"operationId": operationID, "body": body}
	if id != "" {
		arguments["pathParams"] = M{strings.Trim(pathParam.FindString(operationID), "{}"): id}
	}
	return p.Call("call_api", arguments)
}

func receipts(s *servertest.Server, p *servertest.Puppet) servertest.JSON {
	return s.Get("/api/runs/" + p.RunID + "/receipts").OK().JSON
}

func TestACallIsValidatedAppliedOnceAndAudited(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		ada := acme.PuppetAgent("Ada", nil)
		_, p := ada.Start("Work", nil)
		create := func(callID string, body M) servertest.Reply {
			return p.CallWithID(callID, "call_api", M{"operationId": createProject, "body": body})
		}
		create("empty", M{}).OK().Has(M{"ok": false, "status": 400, "data.code": "invalid"})
		first := create("valid", M{"name": "Site"}).OK()
		project := s.Get("/api/projects/" + first.Text("data.id")).OK()
		first.Is(M{"ok": true, "status": 201, "apiOperationId": createProject, "contentType": "application/json", "data": project.Value})
		p.Tools.Post("/tools/call_api", `{"callId":"valid","arguments":{ "body": {"name":"\u0053ite"}, "operationId": "`+createProject+`" }}`).
			OK().Is(first.Value)
		create("valid", M{"name": "Other"}).Refused(409, "call_id_reused")
		p.CallWithID("valid", "report_progress", M{"body": "Other"}).Refused(409, "call_id_reused")

		acme.List("projects").Pluck("name").Are("Site")
		receipts(s, p).Has(M{
			"0.callId": "valid", "0.tool": "call_api", "0.apiOperationId": createProject, "0.status": 201, "0.result": project.Value,
		}).Lacks("1")
		acme.List("activity?action=project.created").
			Has(M{"0.actorType": "agent", "0.agentId": ada.ID, "0.runId": p.RunID, "0.userId": nil, "0.entityId": project.ID()}).Lacks("1")
		acme.List("activity?action=runner.api_called").Pluck("details").Are(
			M{"operationId": createProject, "callId": "valid", "status": 201}, M{"operationId": createProject, "callId": "empty", "status": 400})
	})
}

func TestCopiesOfOneCallAtOnceMakeOneRow(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		_, p := acme.PuppetAgent("Ada", nil).Start("Work", nil)
		atOnce(50, 200, func() servertest.Reply {
			return p.CallWithID("one", "call_api", M{"operationId": createProject, "body": M{"name": "Site"}})
		})
		atOnce(10, 200, func() servertest.Reply { return p.CallWithID("two", "report_progress", M{"body": "Once"}) })
		project := acme.List("projects").Lacks("1").At("0")
		atOnce(10, 200, func() servertest.Reply {
			return p.CallWithID("three", "call_api", M{"operationId": "DELETE /api/projects/{id}", "pathParams": M{"id": project.ID()}})
		})
		s.Get("/api/issues/ACME-1/comments").OK().Pluck("body").Are("Once")
		receipts(s, p).Pluck("callId").Are("one", "two", "three")
		acme.List("activity?action=runner.api_called").Pluck("details.status").Are(200, 201)
	})
}

func TestARunsMutationsAreLimitedByEitherRoad(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		_, p := acme.PuppetAgent("Ada", nil).Start("Work", nil)
		first := p.CallWithID("one", "report_progress", M{"body": "One"}).OK()
		callAPI(p, createProject, "", M{"name": "Two"}).OK()
		p.API.Post(acme.Path+"/projects", M{"name": "Three"}).Created()

		wantPhrases(t, p.Call("report_progress", M{"body": "More"}).Refused(429, "limit_reached").Text("error"), "BELAY_RUN_MAX_RECEIPTS")
		callAPI(p, createProject, "", M{"name": "More"}).Refused(429, "limit_reached")
		p.API.Post(acme.Path+"/projects", M{"name": "More"}).Refused(429, "limit_reached")

		p.CallWithID("one", "report_progress", M{"body": "One"}).OK().Is(first.Value)
		callAPI(p, listProjects, "", nil).OK().At("data").Pluck("name").Are("Two", "Three")
		p.Call("block_task", M{"reason": "Out of mutations."}).OK()
		receipts(s, p).Pluck("tool").Are("report_progress", "call_api", "rest", "block_task")
	}, func(c *server.Config) { c.MaxReceipts = 3 })
}

func TestParametersCannotChangeTheRoute(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		ada := acme.PuppetAgent("Ada", nil)
		_, p := ada.Start("Work", nil)
		for _, id := range []any{"ACME-1/comments", "../companies/" + acme.ID + "/secrets", "..", ".", "", `a\b`, nil, M{}, []string{"ACME-1"}} {
			p.Call("call_api", M{"operationId": "GET /api/issues/{id}", "pathParams": M{"id": id}}).Refused(400, "invalid")
		}
		p.Call("call_api", M{"operationId": "GET /api/companies/{companyId}", "pathParams": M{"companyId": acme.ID + "/secrets"}}).
			Refused(400, "invalid")
		for _, arguments := range []M{
			{"operationId": "GET /api/issues/ACME-1"},
			{"operationId": listProjects, "url": "/api/companies"},
			{"operationId": listProjects, "headers": M{}},
			{"operationId": listProjects, "pathParams": M{"id": "1"}},
			{"operationId": listProjects, "query": M{"limit": M{}}},
			{"operationId": listProjects, "body": M{"limit": 1}},
			{"operationId": createProject, "body": `{"name":"Site"}`},
		} {
			p.Call("call_api", arguments).Refused(400, "invalid")
		}
		acme.List("activity?action=runner.api_called").Are()
		for _, id := range []string{"ACME-1%2Fcomments", "%2e%2e", "ACME-1?x=1", "ACME-1#x"} {
			callAPI(p, "GET /api/issues/{id}", id, nil).OK().
				Has(M{"ok": false, "status": 404, "data": M{"code": "not_found", "error": "issue not found"}})
		}
	})
}

func TestACallPagesAListAndNeverPassesOnAnOversizedResult(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		_, p := acme.PuppetAgent("Ada", nil).Start("Work", M{"projectId": acme.Project("Small", nil).ID()})
		arguments := M{"operationId": createProject, "body": M{"name": "Large", "description": strings.Repeat("é", 20<<10)}}
		applied := p.CallWithID("large", "call_api", arguments).OK().
			Has(M{"ok": true, "status": 201, "artifact.contentType": "application/json", "data": nil})
		p.CallWithID("large", "call_api", arguments).OK().Is(applied.Value)

		first := p.Call("call_api", M{"operationId": listProjects, "query": M{"limit": 1}}).OK()
		first.At("data").Pluck("name").Are("Small")
		second := p.Call("call_api", M{"operationId": listProjects, "query": M{"limit": 1, "cursor": first.Text("nextCursor")}}).OK().
			Lacks("nextCursor")
		second.At("data").Pluck("name").Are("Large")

		read := callAPI(p, "GET /api/projects/{id}", second.Text("data.0.id"), nil).OK()
		read.Has(M{"ok": true, "artifact.sha256": applied.Text("artifact.sha256"), "data": nil})
		if len(read.Body) > 24<<10 {
			t.Errorf("the result has %d bytes", len(read.Body))
		}
	})
}

func TestACommentInAResultThatWasTooLargeIsStillDeliveredLater(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		ada := s.Company("Acme").PuppetAgent("Ada", nil)
		_, p := ada.Start("Work", nil)
		p.Call("report_progress", M{"body": strings.Repeat("x", 25<<10)}).OK()
		s.Post("/api/issues/ACME-1/comments", M{"body": "Mind the edge."}).Created()
		callAPI(p, "GET /api/issues/{id}/comments", "ACME-1", nil).OK().Has(M{"data": nil, "artifact.contentType": "application/json"})
		p.Exit(0)
		s.AwaitRun(p.RunID)
		if s.Get("/api/issues/ACME-1").OK().Text("status") != "in_progress" {
			t.Fatal("the issue moved on, although its agent never saw the comment")
		}
		wantPhrases(t, ada.Next().Prompt, "Mind the edge.")
	})
}
