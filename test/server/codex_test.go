package server_test

import (
	"testing"

	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestCodexFindsAndCallsTheAPIAndLeavesItsWorkOnABranch(t *testing.T) {
	t.Parallel()
	for form, model := range map[string]string{"function calls": "scripted", "code mode": ""} {
		t.Run(form, func(t *testing.T) {
			servertest.Each(t, func(t *testing.T, s *servertest.Server) { testCodexRun(t, s, model) })
		})
	}
}

func testCodexRun(t *testing.T, s *servertest.Server, modelName string) {
	const key = "invented-model-key"
	program, repository, acme := testenv.Codex(t), servertest.NewRepository(t), s.Company("Acme")
	project, foreign := acme.Project("Site", M{"repository": repository.Dir}), s.Company("Other").Project("Theirs", nil)
	model := scripted.Start(t,
		scripted.CallTool("search_api", `{"query":"list projects"}`),
		scripted.Then(func(r *scripted.Request) scripted.Step {
			return scripted.CallTool("call_api",
				servertest.Encode(M{"operationId": servertest.Parse(t, r.LastOutput()).Text("result.results.0.operationId")}))
		}),
		scripted.CallTool("call_api", servertest.Encode(M{"operationId": "GET /api/projects/{id}", "pathParams": M{"id": foreign.ID()}})),
		scripted.CallTool("call_api", `{"operationId":"GET /api/companies/{companyId}/secrets"}`),
		scripted.WriteFile("note.txt", "tied in\n"),
		scripted.CallTool("finish_task", `{"disposition":"done","summary":"Left a note."}`),
		scripted.Say("Done."))
	s.Post(acme.Path+"/secrets", M{"key": "MODEL_KEY", "value": key}).Created()
	ada := acme.Agent("Ada", M{
		"provider": "codex", "command": []string{program}, "model": modelName,
		"baseUrl": model.BaseURL(), "env": M{codex.KeyVariable: M{"secret": "MODEL_KEY"}},
	})
	s.Put("/api/agents/"+ada.ID()+"/instructions", M{"files": M{"AGENTS.md": "Tie in before you climb."}}).OK()
	s.Post(acme.Path+"/skills/import", M{"source": skillFolder(t, "knots", "Use when a rope needs tying")}).Created()
	s.Post(acme.Path+"/skills/import", M{"source": skillFolder(t, "bolts", "Not assigned to anyone")}).Created()
	s.Put("/api/agents/"+ada.ID()+"/skills", []M{{"key": "knots"}}).OK()

	issue := acme.Issue("Leave a note", M{"projectId": project.ID(), "assigneeAgentId": ada.ID()})
	s.AwaitIssue(issue.ID()).Has(M{"status": "done", "branch": "belay/ACME-1"})
	run := acme.List("runs").Lacks("1").At("0").
		Has(M{"status": "succeeded", "reason": nil, "provider": "codex", "delivery": "pushed", "usage.inputTokens": 700})
	runPath, requests := "/api/runs/"+run.ID(), model.Requests()
	if len(requests) != 7 {
		t.Fatalf("the model got %d requests, want 7", len(requests))
	}

	first, last := requests[0], requests[6]
	if first.CodeMode != (modelName == "") || first.Header.Get("Authorization") != "Bearer "+key {
		t.Errorf("CodeMode = %v, Authorization = %q", first.CodeMode, first.Header.Get("Authorization"))
	}
	pinned := s.Get(runPath + "/context").OK().Has(M{"aggregateDigest": run.Text("contextDigest")})
	pinned.At("skills").Pluck("key").Are("knots")
	wantPhrases(t, first.Text(), "Tie in before you climb.",
		"knots: Use when a rope needs tying", "Leave a note", pinned.Text("prompt.text")[:60])
	wantAbsent(t, "the model's request", string(last.Body), "Not assigned to anyone", "Theirs", key)

	var calls []servertest.JSON
	events := s.Get(runPath + "/events?limit=500").OK()
	for _, event := range events.Items() {
		if event.Text("kind") == "tool_call" {
			calls = append(calls, event)
		}
	}
	if len(calls) != 5 || len(last.Outputs) != 6 {
		t.Fatalf("the run made the calls %s, and the model got %q", calls, last.Outputs)
	}
	callIDs := map[string]bool{}
	for i, want := range []M{
		{"operationId": "search_api", "result.results.0.operationId": listProjects},
		{
			"operationId": "call_api", "result.ok": true, "result.status": 200,
			"result.apiOperationId": listProjects, "result.data": acme.List("projects").Value,
		},
		{
			"operationId": "call_api", "result.ok": false, "result.status": 404, "result.data": M{"code": "not_found", "error": "project not found"},
		},
		{"operationId": "call_api", "result.code": "credential_restricted"},
	} {
		want["callId"], callIDs[calls[i].Text("callId")] = calls[i].Text("callId"), true
		servertest.Parse(t, last.Outputs[i]).Has(want).Lacks("result.operationId", "result.callId", "result.result")
	}
	if len(callIDs) != 4 {
		t.Errorf("the calls share ids: %v", callIDs)
	}
	s.Get(runPath + "/receipts").OK().Pluck("callId").Are(calls[4].Text("callId"))

	if note, changes := repository.Git("show", "belay/ACME-1:note.txt"), repository.Git("status", "--short", "--branch"); note != "tied in" ||
		changes != "## main" {
		t.Errorf("the branch holds %q, and the checkout's status is %q", note, changes)
	}
}
