package server_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestASubTaskIsMadeOnceAcrossRunsAndWakesItsParent(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		bo := c.acme.PuppetAgent("Bo", nil)
		project := c.acme.Project("Site", nil)
		parent, p := c.ada.Start("Whole", M{"projectId": project.ID()})
		one := M{"title": "First", "assigneeActorId": "bo", "idempotencyKey": "first"}
		made := p.Call("create_task", one).OK().Has(M{"task.identifier": "ACME-2", "task.assigneeAgentId": bo.ID, "task.status": "todo"})
		p.Call("create_task", M{"title": "Second", "assigneeActorId": nil, "blockedByTaskIds": []string{"acme-2"}}).OK().
			Has(M{"task.identifier": "ACME-3", "task.assigneeAgentId": c.ada.ID})
		c.Get("/api/issues/ACME-2").OK().Has(M{"parentId": parent.ID(), "projectId": project.ID(), "responsibleUserId": "operator"})
		c.mentions(p.Call("create_task", M{"title": "Knot", "blockedByTaskIds": []string{"ACME-1"}}).Want(400).
			Text("error"), "blockedByTaskIds", "cycle")
		p.Call("create_task", M{"title": "Lost", "assigneeActorId": "nobody"}).Refused(404, "not_found")
		p.Exit(1)

		retry := c.ada.Next()
		retry.Call("create_task", one).OK().Is(made.Value)
		retry.Call("create_task", M{"title": "Reworded", "idempotencyKey": "first"}).Refused(409, "call_id_reused")
		retry.Exit(0)
		c.settles(parent, "blocked", "failed", "succeeded")
		c.acme.List("issues").Pluck("identifier").Are("ACME-3", "ACME-2", "ACME-1")

		bo.Next().Exit(0)
		second := c.ada.Next()
		c.mentions(second.Prompt, "ACME-3: Second")
		second.Exit(0)
		last := c.ada.Next()
		last.Call("get_task_context", nil).OK().At("childTasks").Pluck("status").Are("done", "done")
		last.Exit(0)
		c.settles(parent, "done", "failed", "succeeded", "succeeded")
		c.acme.List("runs?issueId=ACME-3").Pluck("wakeReason").Are("blockers_done")
	})
}

func TestSubTasksCreatedAtOnceLeaveNoGapOrDouble(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		_, p := c.ada.Start("Whole", nil)
		var calls sync.WaitGroup
		for i := range 40 {
			calls.Go(func() {
				key := fmt.Sprint("part ", i/2)
				if reply := p.CallWithID(fmt.Sprint("call ", i), "create_task", M{
					"title": key, "idempotencyKey": key, "assigneeActorId": "operator",
				}); reply.Status != 200 {
					t.Errorf("%d %s", reply.Status, reply.Body)
				}
			})
		}
		calls.Wait()
		var want []any
		for number := 21; number > 0; number-- {
			want = append(want, number)
		}
		c.acme.List("issues").Pluck("issueNumber").Is(want)
	})
}

func TestARunSchedulesOnlyItsOwnTaskAndItsSubTasks(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		bo, blocker := c.acme.PuppetAgent("Bo", nil), c.acme.Issue("Blocker", nil)
		issue, p := c.ada.Start("Work", nil)
		p.Call("set_dependencies", M{"taskId": "ACME-1", "blockedByTaskIds": []string{}}).Refused(403, "lifecycle_restricted")
		p.Call("reassign_task", M{"taskId": "ACME-1", "assigneeActorId": "Bo"}).Refused(403, "lifecycle_restricted")
		p.Call("set_dependencies", M{"blockedByTaskIds": []string{"ACME-2"}}).Refused(400, "invalid")
		p.Call("set_dependencies", M{"blockedByTaskIds": []string{"ACME-1"}}).OK().Has(M{"blockedByTaskIds": []string{blocker.ID()}})
		p.Exit(0)
		c.settles(issue, "blocked", "succeeded")
		c.Patch("/api/issues/ACME-1", M{"status": "done"}).OK()

		p = c.ada.Next()
		p.Call("reassign_task", M{"assigneeActorId": "Ada"}).Refused(409, "conflict")
		p.Call("reassign_task", M{"assigneeActorId": bo.ID, "reason": "Bo knows the route."}).OK()
		p.Call("report_progress", M{"body": "Still mine until I stop."}).OK()
		p.Must("echo handed > file")
		p.Exit(0)
		next := bo.Next()
		c.mentions(next.Prompt+next.Must("cat file"), "Bo knows the route.", "handed")
		next.Exit(0)
		c.settles(issue, "done", "succeeded", "succeeded", "succeeded").Pluck("agentId").Are(c.ada.ID, c.ada.ID, bo.ID)
	})
}

func TestAHiredAgentGetsNothingOfItsMakersAndWaitsForAnOwner(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.Post(c.acme.Path+"/secrets", M{"key": "KEY", "value": "a value"}).Created()
		c.Patch("/api/agents/"+c.ada.ID, M{"model": "large", "env": M{"KEY": M{"secret": "KEY"}}, "baseUrl": "http://127.0.0.1:1"}).OK()
		issue, p := c.ada.Start("Work", nil)
		hired := p.Call("hire_agent", M{"name": "Cy", "role": "tester", "instructions": "Test it all.", "reason": "Too much to test"}).OK()
		refused := p.Call("hire_agent", M{"name": "Di"}).OK()
		p.Call("hire_agent", M{"name": "cy"}).Refused(409, "conflict")
		path, approval := "/api/agents/"+hired.Text("agent.id"), "/api/approvals/"+hired.Text("approvalId")
		c.Get(path).OK().Has(M{
			"status": "pending_approval", "provider": "command", "model": "large", "reportsTo": c.ada.ID,
			"command": []string{}, "env": M{}, "baseUrl": "", "sandbox": M{"network": "allowlist"},
			"homeMode": "isolated", "auth": "api_key",
		})
		c.Get(path + "/instructions").OK().Has(M{"files": M{"AGENTS.md": "Test it all."}})
		p.API.Post(approval+"/approve", nil).Refused(403, "lifecycle_restricted")
		p.Exit(0)
		c.settles(issue, "in_review", "succeeded")

		waiting := c.acme.Issue("For Cy", M{"assigneeAgentId": hired.Text("agent.id")})
		c.settles(waiting, "todo")
		c.Post(path+"/resume", nil).Refused(409, "conflict")
		newPerson(c.Server, c.acme, "member").Post(approval+"/approve", nil).Refused(403, "forbidden")
		c.Post(approval+"/approve", nil).OK().Has(M{"status": "approved", "decidedByUserId": "operator"})
		c.Post(approval+"/reject", nil).Refused(409, "conflict")
		c.mentions(c.settles(waiting, "blocked", "failed").Text("0.reason"), "Cy was hired without a command")
		c.mentions(c.ada.Next().Prompt, "has decided")
		c.Post("/api/approvals/"+refused.Text("approvalId")+"/reject", nil).OK()
		c.acme.List("agents").Pluck("status").Are("active", "active", "terminated")
	})
}

func TestTheReadToolsPageThroughWhatTheCompanyHas(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		c.ada.Reach(c.acme.Project("Site", M{"repository": "/srv/site"}).ID())
		c.Company("Other").Issue("Frayed rope", nil)
		c.acme.Issue("Replace the frayed ropes", M{"status": "done"})
		issue, p := c.ada.Start("Inspect a rope", M{"description": strings.Repeat("long ", 10_000)})
		p.Call("list_projects", nil).OK().Has(M{"projects.0.name": "Site", "projects.0.hasRepository": true, "nextCursor": nil})
		p.Call("list_agents", nil).OK().Has(M{"agents.0.name": "Ada"}).Lacks("agents.0.env", "agents.1")
		first := p.Call("search_tasks", M{"query": "rope", "limit": 1}).OK().Has(M{"tasks.0.identifier": "ACME-2"})
		p.Call("search_tasks", M{"query": "rope", "cursor": first.Text("nextCursor")}).OK().Has(M{"nextCursor": nil}).At("tasks").
			Pluck("identifier").Are("ACME-1")
		p.Call("search_tasks", M{"status": []string{"done"}}).OK().At("tasks").Pluck("identifier").Are("ACME-1")
		p.Call("get_task_history", M{"taskId": "OTHE-1"}).Refused(404, "not_found")

		c.comment(issue, "<&>")
		c.mentions(string(p.Call("get_task_history", nil).OK().Body), "<&>")
		written, read := []string{"<&>"}, []string{}
		for i := range 6 {
			written = append(written, strings.Repeat(fmt.Sprint(i), 3500*(i+1)))
			c.comment(issue, written[i+1])
		}
		if context := p.Call("get_task_context", nil).OK().Has(M{"moreComments": true, "comments": []M{}}); len(context.String()) > 24<<10 {
			t.Errorf("the context has %d bytes", len(context.String()))
		}
		for cursor, more := "", true; more; more = cursor != "" {
			page := p.Call("get_task_history", M{"cursor": cursor}).OK()
			for _, comment := range slices.Backward(page.At("comments").Items()) {
				read = append(read, comment.Text("body"))
			}
			cursor = page.Text("nextCursor")
		}
		slices.Reverse(read)
		if !slices.Equal(read, written) {
			t.Errorf("the history holds %d comments, which are not the %d written", len(read), len(written))
		}
		c.comment(issue, strings.Repeat("x", 30_000)+"END")
		for range 100 {
			c.acme.Issue(strings.Repeat("t", 500), M{"parentId": issue.ID(), "status": "done"})
		}
		for tool, says := range map[string]string{"get_task_history": "Cut short", "get_task_context": `"moreChildTasks":true`} {
			if result := string(p.Call(tool, nil).OK().Body); len(result) > 24<<10 || !strings.Contains(result, says) {
				t.Errorf("%s gave %d bytes: %.300s", tool, len(result), result)
			}
		}
		p.Exit(0)
		c.mentions(c.ada.Next().Prompt, "xEND")
	})
}

func TestEachModeAndRoleGetsItsOwnTools(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		reading := []string{
			"call_api", "finish_task", "get_task_context", "get_task_history", "list_agents",
			"list_documents", "list_projects", "read_document", "report_progress", "search_api", "search_tasks",
		}
		asking := append([]string{"block_task", "request_human_input"}, reading...)
		planning := append([]string{"register_deliverable", "write_document"}, asking...)
		standard := append([]string{"create_task", "hire_agent", "reassign_task", "set_dependencies"}, planning...)
		wantTools := func(p *servertest.Puppet, names []string) {
			p.Tools.Get("/tools").OK().Pluck("name").Is(slices.Sorted(slices.Values(names)))
			p.Exit(0)
			c.AwaitRun(p.RunID)
		}
		for mode, names := range map[string][]string{"ask": asking, "planning": planning, "standard": standard} {
			_, p := c.ada.Start(mode, M{"workMode": mode})
			if mode != "standard" {
				p.Call("create_task", M{"title": "x"}).Refused(403, "read_only_mode")
				c.mentions(callAPI(p, "POST /api/issues/{id}/comments", "ACME-1", M{"body": "x"}).Want(403).Text("error"), "report_progress")
			}
			wantTools(p, names)
		}
		c.comment(c.acme.Issue("Unassigned", nil), "@Ada?")
		wantTools(c.ada.Next(), reading)

		c.Patch("/api/agents/"+c.ada.ID, M{"apiTools": false}).OK()
		_, p := c.ada.Start("No API", nil)
		wantTools(p, slices.DeleteFunc(standard, func(name string) bool {
			return name == "call_api" || name == "search_api" || name == "hire_agent"
		}))
	})
}
