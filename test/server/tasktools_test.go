package server_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestTheTaskContextShowsTheRunItsTaskAndItself(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		ada := acme.PuppetAgent("Ada", M{"role": "engineer", "env": M{"PLAIN": "not for the model"}})
		issue, p := ada.Start("Work", M{"description": "All of it"})
		child := acme.Issue("Part", M{"parentId": issue.ID()})
		acme.Issue("Unrelated", nil)
		comment := s.Post("/api/issues/ACME-1/comments", M{"body": "Mind the edge."}).Created()

		p.Call("get_task_context", nil).OK().Is(M{
			"company":    M{"id": acme.ID, "name": "Acme", "issuePrefix": "ACME"},
			"actor":      M{"id": ada.ID, "name": "Ada", "role": "engineer", "title": "", "status": "active", "reportsTo": nil},
			"activeTask": s.Get("/api/issues/ACME-1").OK().Has(M{"status": "in_progress", "description": "All of it"}).Value,
			"childTasks": []M{{"id": child.ID(), "identifier": "ACME-2", "title": "Part", "status": "backlog", "assigneeAgentId": nil}},
			"comments":   []any{comment.Value},
			"run":        M{"id": p.RunID, "role": "assignee", "workMode": "standard"},
		})
		receipts(s, p).Are()
	})
}

func TestAReportIsACommentThatSetsTheStatusOnceTheRunEnds(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		ada := s.Company("Acme").PuppetAgent("Ada", nil)
		for _, c := range []struct {
			tool           string
			arguments      M
			report, status string
		}{
			{"finish_task", M{"disposition": "done", "summary": "Last words"}, "done", "done"},
			{"finish_task", M{"disposition": "needs_review", "summary": "Last words"}, "needs_review", "in_review"},
			{"block_task", M{"reason": "Last words"}, "blocked", "blocked"},
		} {
			issue, p := ada.Start("Work", nil)
			progress := p.CallWithID("one", "report_progress", M{"body": "Halfway"}).OK()
			report := p.CallWithID("two", c.tool, c.arguments).OK().Has(M{"ok": true, "disposition": c.report})
			p.CallWithID("two", c.tool, c.arguments).OK().Is(report.Value)
			s.Get("/api/issues/" + issue.ID()).OK().Has(M{"status": "in_progress"})
			p.Exit(0)

			s.AwaitRun(p.RunID).Has(M{"status": "succeeded", "report": c.report})
			s.AwaitIssue(issue.ID()).Has(M{"status": c.status})
			comments := s.Get("/api/issues/" + issue.ID() + "/comments").OK()
			comments.Pluck("body").Are("Halfway", "Last words")
			comments.Pluck("id").Are(progress.Text("commentId"), report.Text("commentId"))
			comments.Pluck("createdByRunId").Are(p.RunID, p.RunID)
			receipts(s, p).Pluck("result").Are(progress.Value, report.Value)
		}
	})
}

func TestABadToolCallIsRefusedAndLeavesNothing(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		_, p := s.Company("Acme").PuppetAgent("Ada", nil).Start("Work", nil)
		for tool, bad := range map[string][]M{
			"get_task_context": {{"taskId": "ACME-1"}},
			"report_progress":  {nil, {"body": " "}, {"body": 7}, {"body": nil}, {"body": "a\x00b"}, {"body": "a", "authorUserId": "operator"}},
			"finish_task": {
				{"summary": "a"},
				{"disposition": "blocked", "summary": "a"},
				{"disposition": "done", "summary": " "},
				{"disposition": nil, "summary": "a"},
			},
			"block_task": {nil, {"reason": ""}},
			"search_api": {nil, {"query": "a", "limit": 11}, {"query": "a", "limit": 0}, {"query": "a", "cursor": "!"}},
		} {
			for _, arguments := range bad {
				p.Call(tool, arguments).Refused(400, "invalid")
			}
		}
		for _, arguments := range []string{`{"body":"a","body":"b"}`, `{"body":"\ud800"}`, "{\"body\":\"\xff\"}"} {
			p.Tools.Post("/tools/report_progress", `{"arguments":`+arguments+`}`).Refused(400, "invalid")
		}
		p.Tools.Post("/tools/finish_task", `{"arguments":{"disposition":"done","Disposition":"bogus","summary":"a"}}`).Refused(400, "invalid")
		for _, callID := range []string{"a\x00b", strings.Repeat("c", 256)} {
			p.CallWithID(callID, "report_progress", M{"body": "a"}).Refused(400, "invalid")
		}
		p.Call("report_progress", M{"body": strings.Repeat("x", 1<<20)}).Refused(413, "too_large")
		p.Call("no_such_tool", nil).Refused(403, "tool_not_advertised")
		p.Tools.As(s.Token).Get("/tools").Refused(401, "unauthorized")
		receipts(s, p).Are()
		s.Get("/api/issues/ACME-1/comments").OK().Are()
	})
}

func TestAuthorshipComesFromTheCredential(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		ada, bo := acme.PuppetAgent("Ada", nil), acme.Agent("Bo", nil)
		_, p := ada.Start("Work", nil)
		forged := M{"body": "Approved.", "authorAgentId": bo.ID(), "authorUserId": "operator", "runId": unknownID, "createdByRunId": unknownID}
		callAPI(p, "POST /api/issues/{id}/comments", "ACME-1", forged).OK().Has(M{"status": 201})
		p.API.Post("/api/issues/ACME-1/comments", forged).Created()
		s.Post("/api/issues/ACME-1/comments", forged).Created()

		comments := s.Get("/api/issues/ACME-1/comments").OK()
		comments.Pluck("authorAgentId").Are(ada.ID, ada.ID, nil)
		comments.Pluck("authorUserId").Are(nil, nil, "operator")
		comments.Pluck("createdByRunId").Are(p.RunID, p.RunID, nil)
		acme.List("activity?action=issue.comment_added").Pluck("agentId").Are(nil, ada.ID, ada.ID)
	})
}
