package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestARunCannotNameAnotherProjectInARequestOrATool(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		own, other := c.acme.Project("Own", nil).ID(), c.acme.Project("Other", nil).ID()
		elsewhere, loose := c.acme.Issue("Rope elsewhere", M{"projectId": other}), c.acme.Issue("Loose rope", nil)
		c.Put("/api/issues/ACME-1/documents/plan", M{"body": "Theirs"}).OK()
		file := postFile(c.Caller, c.acme.Path+"/issues/ACME-1/attachments", "theirs.txt", "", "Theirs").Created().Text("assetId")
		c.acme.Issue("Own rope", M{"projectId": own})
		_, p := c.ada.Start("Work", M{"projectId": own})
		issues := c.acme.Path + "/issues"
		tool := func(name string, arguments M) servertest.Reply { return p.CallWithID("refused", name, arguments) }
		likeUnknown := func(try func(id string) servertest.Reply, ids ...string) {
			t.Helper()
			for _, id := range ids {
				try(id).Want(http.StatusNotFound).Is(try(unknownID).Value)
			}
		}

		for _, try := range []func(id string) servertest.Reply{
			func(id string) servertest.Reply { return p.API.Get("/api/issues/" + id) },
			func(id string) servertest.Reply { return p.API.Get(issues + "?parentId=" + id) },
			func(id string) servertest.Reply { return p.API.Get(c.acme.Path + "/runs?issueId=" + id) },
			func(id string) servertest.Reply {
				return p.API.Post("/api/issues/"+id+"/comments", M{"body": "@Ada look"})
			},
			func(id string) servertest.Reply { return p.API.Post(issues, M{"title": "x", "parentId": id}) },
			func(id string) servertest.Reply {
				return p.API.Post(issues, M{"title": "x", "blockedByIssueIds": []string{id}})
			},
			func(id string) servertest.Reply { return tool("get_task_history", M{"taskId": id}) },
			func(id string) servertest.Reply { return tool("list_documents", M{"taskId": id}) },
			func(id string) servertest.Reply { return tool("read_document", M{"taskId": id, "key": "plan"}) },
			func(id string) servertest.Reply {
				return tool("reassign_task", M{"taskId": id, "assigneeActorId": "Ada"})
			},
			func(id string) servertest.Reply {
				return tool("set_dependencies", M{"taskId": id, "blockedByTaskIds": []M{}})
			},
			func(id string) servertest.Reply { return tool("set_dependencies", M{"blockedByTaskIds": []string{id}}) },
			func(id string) servertest.Reply {
				return tool("create_task", M{"title": "x", "blockedByTaskIds": []string{id}})
			},
		} {
			likeUnknown(try, elsewhere.ID(), "acme-1", loose.ID())
		}
		likeUnknown(func(id string) servertest.Reply { return p.API.Post(issues, M{"title": "x", "projectId": id}) }, other)
		likeUnknown(func(id string) servertest.Reply { return p.API.Patch("/api/issues/ACME-3", M{"projectId": id}) }, other)
		likeUnknown(func(id string) servertest.Reply {
			return tool("call_api", M{"operationId": "POST /api/companies/{companyId}/assets", "files": []M{{"artifactId": id}}})
		}, file)
		p.API.Post(issues, M{"title": "x", "projectId": nil}).Refused(403, "admin_restricted")
		p.API.Patch("/api/issues/ACME-3", M{"projectId": nil}).Refused(403, "admin_restricted")

		p.API.Get(issues + "?projectId=" + other).OK().Are()
		p.Call("search_tasks", M{"query": "rope"}).OK().At("tasks").Pluck("title").Are("Own rope")
		p.Call("list_projects", nil).OK().At("projects").Pluck("name").Are("Own")
		p.API.Post(issues, M{"title": "Next"}).Created().Has(M{"identifier": "ACME-5", "projectId": own})
	})
}

func TestARunsPagesAreFullAndItsFilesStayInItsProject(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		own := c.acme.Project("Own", nil).ID()
		for _, title := range []string{"One", "Two", "Three"} {
			c.acme.Issue(title, M{"projectId": own, "status": "todo"})
			c.acme.Issue("Loose", M{"status": "todo"})
		}
		_, p := c.ada.Start("Work", M{"projectId": own})
		_, loose := c.ada.Start("Work", nil)
		first := p.API.Get(c.acme.Path + "/issues?status=todo,done&limit=2").OK()
		first.Pluck("title").Are("Three", "Two")
		last := p.API.Get(c.acme.Path + "/issues?status=todo,done&limit=2&cursor=" + first.Header.Get("X-Next-Cursor")).OK()
		last.Pluck("title").Are("One")
		if next := last.Header.Get("X-Next-Cursor"); next != "" {
			t.Errorf("the last page has the cursor %q", next)
		}

		made := postFile(p.API, c.acme.Path+"/assets", "made.txt", "", "Made").Created().ID()
		given := postFile(c.Caller, c.acme.Path+"/assets", "given.txt", "", "Given").Created().ID()
		p.API.Get(c.acme.Path + "/assets").OK().Pluck("id").Are(made)
		loose.API.Get(c.acme.Path + "/assets").OK().Pluck("id").Are(given)
		p.API.Get("/api/assets/" + made + "/content").OK()
		loose.API.Get("/api/assets/" + given + "/content").OK()
		p.API.Get("/api/assets/"+given+"/content").Refused(404, "not_found")
		loose.API.Get("/api/assets/"+made+"/content").Refused(404, "not_found")
	})
}

func TestTheOperatorNamesOtherProjectsAndARunKeepsThoseOfItsAdmission(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		own, other := c.acme.Project("Own", nil).ID(), c.acme.Project("Other", nil).ID()
		c.acme.Issue("Elsewhere", M{"projectId": other})
		agent := "/api/agents/" + c.ada.ID
		newPerson(c.Server, c.acme, "owner").Patch(agent, M{"sandbox": M{"projects": []string{other}}}).Refused(403, "forbidden")
		c.Patch(agent, M{"sandbox": M{"projects": []string{c.Company("Rival").Project("Theirs", nil).ID()}}}).Refused(404, "not_found")

		_, narrow := c.ada.Start("Before", M{"projectId": own})
		mine, wide := c.ada.Reach(other).Start("After", M{"projectId": own})
		narrow.API.Get("/api/issues/ACME-1").Refused(404, "not_found")
		narrow.API.Get(agent).OK().Lacks("sandbox.projects")
		c.ada.Reach()
		wide.API.Patch("/api/issues/ACME-1", M{"title": "Renamed"}).OK()
		wide.API.Post(c.acme.Path+"/issues", M{"title": "New", "projectId": other}).Created()
		wide.API.Patch("/api/issues/"+mine.ID(), M{"projectId": other}).Refused(403, "admin_restricted")

		// The wider run's transcript and receipts hold what it read in the other project.
		wide.API.Get("/api/runs/" + narrow.RunID + "/events").OK()
		narrow.API.Get("/api/runs/"+wide.RunID+"/receipts").Refused(404, "not_found")
		narrow.API.Get(c.acme.Path + "/runs?issueId=" + mine.ID()).OK().Are()

		created := narrow.API.Post(c.acme.Path+"/projects", M{"name": "New"}).Created().ID()
		narrow.API.Get("/api/projects/" + created).OK()
		wide.API.Get("/api/projects/"+created).Refused(404, "not_found")
		wide.API.Get("/api/runs/" + narrow.RunID).OK()

		c.ada.Reach(created, other)
		c.Delete("/api/projects/" + created).OK()
		c.Get(agent).OK().Has(M{"sandbox.projects": []string{other}})
	})
}

func TestAKeyReachesItsAgentsProjectsAndTheIssuesWithNone(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		named := c.acme.Project("Named", nil).ID()
		c.acme.Issue("Loose", nil)
		c.acme.Issue("Named", M{"projectId": named})
		c.acme.Issue("Assigned", M{"projectId": c.acme.Project("Assigned", nil).ID(), "assigneeAgentId": c.ada.ID, "status": "backlog"})
		c.acme.Issue("Other", M{"projectId": c.acme.Project("Other", nil).ID()})
		key := c.As(c.Post("/api/agents/"+c.ada.Reach(named).ID+"/keys", nil).Created().Text("token"))
		key.Get(c.acme.Path+"/issues").OK().Pluck("title").Are("Assigned", "Named", "Loose")
		c.ada.Reach()
		c.Patch("/api/issues/ACME-3", M{"assigneeAgentId": nil}).OK()
		key.Get(c.acme.Path + "/issues").OK().Pluck("title").Are("Loose")
	})
}

func TestAPersonsLinkToAnotherProjectHoldsButIsNotShownToARun(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		other := M{"projectId": c.acme.Project("Other", nil).ID()}
		parent, blocker, near := c.acme.Issue("Classified", other), c.acme.Issue("Classified", other), c.acme.Issue("Near", nil)
		mine, p := c.ada.Start("Work", M{"parentId": parent.ID(), "projectId": nil})
		path := "/api/issues/" + mine.ID()
		c.Patch(path, M{"blockedByIssueIds": []string{blocker.ID(), near.ID()}}).OK()
		child := c.acme.Issue("Classified", M{"projectId": other["projectId"], "parentId": mine.ID(), "status": "done"})

		shown := p.Call("get_task_context", nil).OK().Has(M{"activeTask.blockedByIssueIds": []string{near.ID()}}).String() +
			p.API.Get(path).OK().String() + p.API.Get(c.acme.Path+"/issues").OK().String() + p.Prompt
		wantAbsent(t, "what the run is shown", shown, "Classified", parent.ID(), blocker.ID(), child.ID())
		p.Call("set_dependencies", M{"blockedByTaskIds": []string{}}).OK().Has(M{"blockedByTaskIds": []string{}})
		c.Get(path).Has(M{"parentId": parent.ID(), "blockedByIssueIds": []string{blocker.ID()}})

		p.Exit(0)
		c.settles(mine, "blocked", "succeeded")
		c.Patch("/api/issues/"+blocker.ID(), M{"status": "done"}).OK()
		c.ada.Next().Exit(0)
		c.settles(mine, "done", "succeeded", "succeeded")
	})
}

func TestABlockersBranchInAnotherProjectIsMergedOnlyWithinReach(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(t *testing.T, c fixture) {
		shared := M{"repository": servertest.NewRepository(t).Dir}
		own, other := c.acme.Project("Own", shared).ID(), c.acme.Project("Other", shared).ID()
		blocker, p := c.ada.Start("First", M{"projectId": other})
		p.Must("echo theirs >theirs")
		p.Exit(0)
		c.settles(blocker, "done", "succeeded")
		blocked := M{"projectId": own, "blockedByIssueIds": []string{blocker.ID()}}
		_, narrow := c.ada.Start("Second", blocked)
		narrow.Must("test ! -e theirs")
		_, wide := c.ada.Reach(other).Start("Third", blocked)
		wide.Must("test -e theirs")
	})
}

func TestMovingAnIssueStartsItsRunAgainInTheNewProject(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		from, to := c.acme.Project("From", nil).ID(), c.acme.Project("To", nil).ID()
		moved, first := c.ada.Start("Work", M{"projectId": from})
		c.Patch("/api/issues/"+moved.ID(), M{"projectId": to}).OK()
		second := c.ada.Next()
		c.AwaitRun(first.RunID).Has(M{"status": "cancelled", "reason": "the issue moved to another project"})
		second.Call("list_projects", nil).OK().At("projects").Pluck("name").Are("To")
		second.API.Get("/api/runs/"+first.RunID).Refused(404, "not_found")
		second.Exit(0)
		c.settles(moved, "done", "cancelled", "succeeded")
	})
}

func TestAFileNamesAnAgentsOtherProjectsByName(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		files := sourceFiles{"belay.yaml": acmeHeader +
			"projects: [{name: Wall}, {name: Crag}]\nagents: [{name: Bo, sandbox: {projects: [Wall, Crag]}}]\n"}
		c.apply(files).OK()
		c.acme.List("agents").Has(M{"1.sandbox.projects": c.acme.List("projects").Pluck("id").Value})
		c.wantPlan(c.apply(files))
		exported := c.acme.List("export")
		c.mentions(strings.Join(strings.Fields(exported.Text("files.0.text")), " "), "projects: [Crag, Wall]")
		c.wantPlan(c.Post("/api/apply", M{"files": exported.At("files").Value}))

		c.mentions(c.apply(files.edited(t, "belay.yaml", "[Wall, Crag]", "[Wal]")).Refused(400, "invalid").Text("error"), `no project "Wal"`)
		c.wantPlan(c.apply(files.edited(t, "belay.yaml", ", sandbox: {projects: [Wall, Crag]}", "")), "update agent Bo: sandbox")
		c.acme.List("agents").Lacks("1.sandbox.projects")
	})
}
