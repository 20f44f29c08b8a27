package server_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

func withoutRunner(c *server.Config) { c.NoRunner = true }

// withIdentity adds the fields that the server chose to those that a test expects.
func withIdentity(entity servertest.JSON, want M) M {
	want = maps.Clone(want)
	for _, field := range []string{"id", "createdAt", "updatedAt"} {
		want[field] = entity.At(field).Value
	}
	return want
}

func skillFolder(t *testing.T, name, description string) string {
	dir := filepath.Join(testenv.TempDir(t), name)
	servertest.WriteFile(t, filepath.Join(dir, "SKILL.md"), "---\nname: "+name+"\ndescription: "+description+"\n---\nCheck the knot twice.\n")
	return dir
}

func TestEachResourceIsCreatedReadChangedAndDeleted(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		s.Post(acme.Path+"/secrets", M{"key": "KEY", "value": "invented"}).Created()
		for _, c := range []struct {
			kind               string
			draft, want, patch M
			longFields         []string
		}{
			{"agent", M{"name": " Ada ", "role": "engineer"}, M{
				"name": "Ada", "role": "engineer", "title": "", "reportsTo": nil, "status": "active", "apiTools": true, "wakeOnDemand": true,
				"provider": "codex", "command": []M{}, "model": "", "baseUrl": "", "env": M{}, "auth": "api_key", "homeMode": "isolated",
				"workingCopy": "none", "sandbox": M{"network": "allowlist"},
				"timeoutSeconds": 7200, "silenceSeconds": 900, "runnerLabels": M{}, "effort": "", "repositoryConfig": true, "fallback": []M{},
			}, M{"env": M{"A": "text", "B": M{"secret": "KEY"}}}, nil},
			{"project", M{"name": "Site", "description": "Long"}, M{
				"name": "Site", "description": "Long", "repository": "", "baseBranch": "", "setup": "", "check": "", "hosts": []string{},
				"pullRequests": false, "shareRegistryTokens": false, "testPaths": []M{},
			}, M{"check": "make test"}, []string{"description"}},
			{"issue", M{"title": "Fix <it> & é", "description": "Long", "billingCode": "B1"}, M{
				"issueNumber": 1, "identifier": "ACME-1", "title": "Fix <it> & é", "description": "Long", "status": "backlog", "priority": "medium",
				"workMode": "standard", "projectId": nil, "parentId": nil,
				"assigneeAgentId": nil, "assigneeUserId": nil, "responsibleUserId": "operator",
				"billingCode": "B1", "baseRef": nil, "branch": nil, "baseCommit": nil, "targetBranch": nil, "headCommit": nil,
				"check": nil, "setup": nil, "checkResult": M{"status": "not_run"},
				"folder": "", "changeSize": nil, "costMicros": nil, "unpricedTokens": 0,
				"merged": nil, "createdByAgentId": nil, "createdByUserId": "operator",
				"originConnectionId": nil, "working": false, "blockedByIssueIds": []M{},
			}, M{"billingCode": nil}, []string{"description", "working", "blockedByIssueIds", "allowance"}},
		} {
			list := c.kind + "s"
			created := s.Post(acme.Path+"/"+list, c.draft).Created()
			path := "/api/" + list + "/" + created.ID()
			c.want["companyId"] = acme.ID
			if c.kind == "issue" {
				c.want["allowance"] = created.At("allowance").Has(M{"issueId": created.ID(), "spent.runs": 0}).Value
			}
			created.Is(withIdentity(created.JSON, c.want))
			s.Get(path).OK().Is(created.Value)

			patched := s.Patch(path, c.patch).OK().Has(M{"createdAt": created.Text("createdAt")})
			maps.Copy(c.want, c.patch)
			want := withIdentity(patched, c.want)
			s.Get(path).OK().Is(want)
			for _, field := range c.longFields {
				delete(want, field)
			}
			acme.List(list).Are(want)
			acme.List("activity?action=" + c.kind + ".updated").Pluck("details").Are(M{"fields": slices.Collect(maps.Keys(c.patch))})

			s.Delete(path).OK().Has(M{"id": created.ID()})
			s.Get(path).Refused(404, "not_found")
			s.Delete(path).Refused(404, "not_found")
			acme.List(list).Are()
			acme.List("activity?entityId=" + created.ID()).
				Has(M{"0.action": c.kind + ".deleted", "0.actorType": "user", "0.userId": "operator", "0.runId": nil})
		}
	})
}

func TestACompanyGetsItsOwnPrefixAndTakesEverythingWithIt(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		s.Post("/api/companies", M{"name": "Acme Two"}).Created().Has(M{"issuePrefix": "ACME2"})
		s.Post("/api/companies", M{"name": "山"}).Created().Has(M{"issuePrefix": "TASK"})
		s.Post("/api/companies", M{"name": "Other", "issuePrefix": "acme"}).Refused(409, "conflict")
		renamed := s.Patch(acme.Path, M{"name": "Apex"}).OK()
		s.Get(acme.Path).OK().Is(withIdentity(renamed.JSON, M{
			"name": "Apex", "issuePrefix": "ACME",
			"allowance": M{"limitRuns": 30, "limitCostMicros": 50_000_000, "limitUnpricedTokens": 100_000_000},
		}))

		s.Post(acme.Path+"/secrets", M{"key": "KEY", "value": "value"}).Created()
		s.Post(acme.Path+"/skills/import", M{"source": skillFolder(t, "knots", "Tie knots")}).Created()
		ada := acme.PuppetAgent("Ada", nil)
		acme.Agent("Bo", M{"reportsTo": ada.ID})
		s.Put("/api/agents/"+ada.ID+"/skills", []M{{"key": "knots"}}).OK()
		s.Put("/api/agents/"+ada.ID+"/instructions", M{"files": M{"AGENTS.md": "Climb."}}).OK()
		issue, p := ada.Start("Work", M{"projectId": acme.Project("Site", nil).ID()})
		acme.Issue("Later", M{"blockedByIssueIds": []string{issue.ID()}, "parentId": acme.Issue("Parent", nil).ID()})
		p.Call("report_progress", M{"body": "Going."}).OK()
		for _, path := range []string{acme.Path, "/api/agents/" + ada.ID, "/api/issues/ACME-1"} {
			s.Delete(path).Refused(409, "conflict")
		}
		p.Exit(0)
		s.AwaitIssue(issue.ID())

		s.Delete(acme.Path).OK()
		for _, path := range []string{acme.Path, "/api/agents/" + ada.ID, "/api/issues/ACME-1", "/api/runs/" + p.RunID} {
			s.Get(path).Refused(404, "not_found")
		}
		s.Get("/api/companies").OK().Pluck("name").Are("Acme Two", "山")
	})
}

func TestAgentsKeepTheirRules(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		ada := acme.Agent("Ada", M{"command": []string{"true"}}).Has(M{"provider": "command"})
		bo := acme.Agent("Bo", M{"reportsTo": ada.ID()})
		path := "/api/agents/" + ada.ID()
		s.Post(acme.Path+"/agents", M{"name": "ADA"}).Refused(409, "conflict")
		s.Patch(path, M{"reportsTo": s.Company("Other").Agent("Cy", nil).ID()}).Refused(404, "not_found")
		for _, patch := range []M{
			{"reportsTo": bo.ID()},
			{"name": " "},
			{"name": "two\nlines"},
			{"command": []string{}},
			{"baseUrl": "ftp://host.example"},
			{"env": M{"BELAY_URL": "x"}},
			{"env": M{"A": 1}},
			{"sandbox": M{"read": []string{"relative"}}},
			{"timeoutSeconds": 0},
			{"status": "paused"},
		} {
			s.Patch(path, patch).Refused(400, "invalid")
		}
		s.Get(path).OK().Is(ada.Value)

		s.Post(path+"/pause", nil).OK().Has(M{"status": "paused"})
		s.Post(path+"/resume", nil).OK().Has(M{"status": "active"})
		s.Post(path+"/terminate", nil).OK().Has(M{"status": "terminated"})
		s.Post(path+"/resume", nil).Refused(409, "conflict")
		s.Post(acme.Path+"/issues", M{"title": "Work", "assigneeAgentId": ada.ID()}).Refused(409, "conflict")
		s.Delete(path).OK()
		s.Get("/api/agents/" + bo.ID()).OK().Has(M{"reportsTo": nil})
	})
}

func TestIssuesAreFoundFilteredAndKeptFreeOfCycles(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme, other := s.Company("Acme"), s.Company("Other")
		project := acme.Project("Site", nil)
		parent := acme.Issue("Parent", M{"projectId": project.ID(), "priority": "high"})
		child := acme.Issue("Child", M{"parentId": "acme-1", "assigneeUserId": "operator"}).
			Has(M{"projectId": project.ID(), "parentId": parent.ID(), "status": "todo"})
		acme.Issue("Last", M{"blockedByIssueIds": []string{"ACME-1", parent.ID()}, "status": "blocked"}).
			Has(M{"blockedByIssueIds": []string{parent.ID()}})
		s.Get("/api/issues/%20acme-2%20").OK().Is(child.Value)
		for query, want := range map[string][]any{
			"": {"Last", "Child", "Parent"}, "status=todo,blocked": {"Last", "Child"}, "priority=high": {"Parent"},
			"parentId=ACME-1": {"Child"}, "projectId=" + project.ID(): {"Child", "Parent"},
			"assigneeUserId=operator": {"Child"}, "assigneeAgentId=" + unknownID: {},
		} {
			acme.List("issues?" + query).Pluck("title").Are(want...)
		}
		for _, patch := range []M{
			{"blockedByIssueIds": []string{"ACME-3"}}, {"blockedByIssueIds": []string{"ACME-1"}}, {"parentId": "ACME-2"}, {"baseRef": "--force"},
		} {
			s.Patch("/api/issues/ACME-1", patch).Refused(400, "invalid")
		}
		for field, id := range map[string]string{
			"projectId": other.Project("P", nil).ID(), "parentId": other.Issue("I", nil).ID(), "assigneeAgentId": other.Agent("A", nil).ID(),
		} {
			unknown := s.Post(acme.Path+"/issues", M{"title": "New", field: unknownID}).Refused(404, "not_found")
			s.Post(acme.Path+"/issues", M{"title": "New", field: id}).Is(unknown.Value)
		}
		s.Get("/api/issues/ACME-1").OK().Is(parent.Value)
		s.Delete("/api/projects/"+project.ID()).Refused(409, "conflict")

		s.Delete("/api/issues/ACME-1").OK()
		s.Get("/api/issues/ACME-2").OK().Has(M{"parentId": nil})
		s.Get("/api/issues/ACME-3").OK().Has(M{"blockedByIssueIds": []M{}})
		acme.Issue("Refusals left no gap", nil).Has(M{"identifier": "ACME-4"})
	})
}

func TestIssuesCreatedAtOnceAreNumberedWithoutGapOrDouble(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		var creating sync.WaitGroup
		var want []any
		for number := 20; number > 0; number-- {
			want = append(want, number)
			creating.Go(func() { s.Post(acme.Path+"/issues", M{"title": "Work"}) })
		}
		creating.Wait()
		acme.List("issues").Pluck("issueNumber").Are(want...)
	})
}

func TestAnEditOfStaleInstructionsIsAConflict(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		path := "/api/agents/" + s.Company("Acme").Agent("Ada", nil).ID() + "/instructions"
		s.Get(path).OK().Has(M{"revisionId": nil, "revisionNumber": 0, "entryPath": "AGENTS.md", "files": M{"AGENTS.md": ""}})
		first := s.Put(path, M{"files": M{"AGENTS.md": "One"}, "baseRevisionId": nil}).OK().Has(M{"revisionNumber": 1})
		files := M{"main.md": "Two", "notes/é.md": "More"}
		second := s.Put(path, M{"entryPath": "main.md", "files": files, "baseRevisionId": first.Text("revisionId")}).OK().
			Has(M{"revisionNumber": 2, "files": files})
		for _, stale := range []any{first.Text("revisionId"), nil, unknownID} {
			s.Put(path, M{"files": M{"AGENTS.md": "Lost"}, "baseRevisionId": stale}).Refused(409, "conflict")
		}
		for _, bad := range []M{{}, {"other.md": "No entry"}, {"AGENTS.md": "", "../up": ""}, {"AGENTS.md": "", "agents.md": ""}} {
			s.Put(path, M{"files": bad}).Refused(400, "invalid")
		}
		s.Get(path).OK().Is(second.Value)
	})
}

func TestEveryListPagesWithoutLossOrRepeat(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		for i := range 4 {
			name := fmt.Sprintf("name%d", i)
			s.Company(name)
			acme.Project(name, nil)
			acme.Issue(name, M{"assigneeAgentId": acme.Agent(name, nil).ID()})
			s.Post("/api/issues/ACME-1/comments", M{"body": name}).Created()
			s.Post(acme.Path+"/secrets", M{"key": name, "value": "value"}).Created()
			s.Post(acme.Path+"/skills/import", M{"source": skillFolder(t, name, "A skill")}).Created()
		}
		s.Await("the runs to be queued", func() bool { return len(acme.List("runs").Items()) == 4 })
		paths := []string{"/api/companies", "/api/issues/ACME-1/comments"}
		for _, list := range []string{"agents", "projects", "issues", "secrets", "skills", "runs", "activity"} {
			paths = append(paths, acme.Path+"/"+list)
		}
		for _, path := range paths {
			var joined []any
			for cursor, more := "", true; more; more = cursor != "" {
				page := s.Get(path + "?limit=2&cursor=" + cursor).OK()
				cursor = page.Header.Get("X-Next-Cursor")
				if len(page.Items()) == 0 || len(page.Items()) > 2 {
					t.Fatalf("%s gave a page of %d", path, len(page.Items()))
				}
				joined = append(joined, page.Value.([]any)...)
			}
			whole := s.Get(path + "?limit=500").OK()
			whole.Are(joined...)
			if len(joined) < 4 || whole.Header.Values("X-Next-Cursor") != nil {
				t.Errorf("%s has %d items and the cursor %q", path, len(joined), whole.Header.Values("X-Next-Cursor"))
			}
			for _, query := range []string{"limit=0", "limit=501", "limit=few", "cursor=!", "cursor=AAAA", "lmit=2", "limit=1&limit=2"} {
				s.Get(path+"?"+query).Refused(400, "invalid")
			}
		}
		for range 47 {
			acme.Project("More", nil)
		}
		if page := s.Get(acme.Path + "/projects").OK(); len(page.Items()) != 50 || page.Header.Get("X-Next-Cursor") == "" {
			t.Errorf("the default page has %d items", len(page.Items()))
		}
	}, withoutRunner)
}
