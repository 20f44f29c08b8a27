package server_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

var dumpHome = flag.String("dump-home", "", "add a populated home of this name to testdata/homes")

// oldAnswers holds the API's responses, by path, recorded when the old home was saved.
type oldAnswers map[string]any

// volatileRoutes lists the routes whose responses depend on the clock, the host or the release, and so cannot be compared.
var volatileRoutes = []string{
	"/api/health", "/api/ready", "/openapi.json", "/stream", "/terminal", "/runner-link", "/oauth/", "/runners", "/connector-runtimes",
	"/effective-prices",
}

func (c fixture) addOutsideTools(things entityIDs) {
	things["connections"] = c.Post(c.acme.Path+"/connections", M{
		"name": "local", "transport": "cli", "connectorId": things["connectors"], "credentialFields": []string{"TOKEN"},
	}).Created().ID()
	c.Put("/api/connections/"+things["connections"]+"/credentials", M{"values": M{"TOKEN": "invented-token"}}).OK()
	c.Put("/api/agents/"+things["agents"]+"/tools", []M{{"effect": "include", "connection": "local"}}).OK()
	large := c.acme.Project("Large", M{"description": strings.Repeat("rope ", 6_000)})
	_, p := c.ada.Start("Read much", M{"projectId": large.ID()})
	p.Call("call_api", M{"operationId": "GET /api/projects/{id}", "pathParams": M{"id": large.ID()}}).OK().At("artifact.artifactId")
	c.finish(p)
	c.acme.Issue("Waiting", M{"blockedByIssueIds": []string{things["issues"]}})
}

// disableTimedWork makes the home give the same responses at any later date: no budget period rolls over, and no
// scheduled job has work to do.
func (c fixture) disableTimedWork(things entityIDs) {
	c.Delete("/api/budgets/" + things["budgets"]).OK()
	things["budgets"] = c.Post(c.acme.Path+"/budgets", M{"period": "total", "limitRuns": 1000}).Created().ID()
	for _, trigger := range c.Get("/api/routines/" + things["routines"] + "/triggers").OK().Items() {
		c.Patch("/api/routine-triggers/"+trigger.ID(), M{"enabled": false}).OK()
	}
	c.Patch("/api/connections/"+things["connections"], M{"status": "archived"}).OK()
	c.Post(c.acme.Path+"/checkpoints", nil).Created()
}

func (c fixture) dump(folder string) {
	things, answers := c.populate(), oldAnswers{}
	c.removeStandIns()
	c.addOutsideTools(things)
	c.addEvaluation(things)
	paths := slices.Concat(c.addReviews(), c.addAttempts(), c.addPullRequest(things), c.addPlainWork())
	c.disableTimedWork(things)
	c.Stop()
	saved := c.backup()
	c.t.Logf("these tables have no rows: %s", emptyTables(saved))
	c.Restart(withoutLocalRunner)
	for _, path := range paths {
		answers[path] = answerOf(c.Get(path).OK())
	}
next:
	for _, op := range operations(c.t, c.Server) {
		for _, part := range volatileRoutes {
			if op.method != http.MethodGet || strings.Contains(op.path, part) {
				continue next
			}
		}
		path := op.pathOf(things.idsFor(c.t, op))
		if reply := c.Get(path); reply.Status == http.StatusOK {
			answers[path] = answerOf(reply)
		}
	}
	encoded, err := json.MarshalIndent(answers, "", " ")
	c.must(err)
	c.must(os.Mkdir(folder, 0o755))
	c.must(os.WriteFile(filepath.Join(folder, "backup.jsonl"), saved, 0o644))
	c.must(os.WriteFile(filepath.Join(folder, "answers.json"), append(encoded, '\n'), 0o644))
}

func answerOf(reply servertest.Reply) any {
	if reply.Value == nil {
		return string(reply.Body)
	}
	return reply.Value
}

// lost lists the values that are in then but missing or different in now. Objects may have gained fields.
func lost(at string, then, now any) (missing []string) {
	switch then := then.(type) {
	case M:
		now, _ := now.(M)
		for key, value := range then {
			missing = append(missing, lost(at+"."+key, value, now[key])...)
		}
	case []any:
		now, _ := now.([]any)
		if len(now) != len(then) {
			return []string{fmt.Sprintf("%s had %d items, and has %d", at, len(then), len(now))}
		}
		for i := range then {
			missing = append(missing, lost(fmt.Sprint(at, ".", i), then[i], now[i])...)
		}
	default:
		if then != now {
			return []string{fmt.Sprintf("%s was %v, and is %v", at, then, now)}
		}
	}
	return missing
}

func TestEveryReleasedHomeOpensWhole(t *testing.T) {
	if *dumpHome != "" {
		s := servertest.Start(t, servertest.Postgres(t), forDumping) // only that engine marks its blob store
		acme := s.Company("Acme")
		fixture{Server: s, t: t, acme: acme, ada: acme.PuppetAgent("Ada", nil)}.dump(filepath.Join("testdata", "homes", *dumpHome))
	}
	homes, _ := filepath.Glob("testdata/homes/*")
	if len(homes) == 0 {
		t.Fatal("there is no home in testdata/homes")
	}
	for _, folder := range homes {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			testenv.EachDatabase(t, func(t *testing.T, databaseURL string) {
				saved, err := os.ReadFile(filepath.Join(folder, "backup.jsonl"))
				recorded, other := os.ReadFile(filepath.Join(folder, "answers.json"))
				if err != nil || other != nil {
					t.Fatal(err, other)
				}
				s := restored(t, emptyConfig(t, databaseURL), saved)
				for path, then := range servertest.Parse(t, string(recorded)).Value.(M) {
					for _, loss := range lost(path, then, answerOf(s.Get(path).OK())) {
						t.Error(loss)
					}
				}
				s.Post("/api/verify", M{}).OK().Has(M{"ok": true})
				acme := "/api/companies/" + s.Get("/api/companies").Text("0.id")
				found := s.Get(acme + "/issues?q=north").OK().At("0")
				key := s.Post("/api/agents/"+found.Text("assigneeAgentId")+"/keys", nil).Created().Text("token")
				s.As(key).Post("/api/agents/me/secrets/KEPT/value", nil).OK().Has(M{"value": "value"})
				s.Post(acme+"/issues", M{"title": "Newer"}).Created()
				spent := func() int { return s.Get("/api/issues/" + found.ID()).OK().Int("allowance.spent.runs") }
				var before int
				if s.Get("/api/issues/" + found.ID()).OK().Value.(M)["allowance"] != nil { // the first format has no allowances
					before = spent()
				}
				s.Post("/api/issues/"+found.ID()+"/comments", M{"body": "Once more.", "reopen": true}).Created()
				s.Await("a run on a stored task", func() bool { return spent() == before+1 })
				s.Get("/api/issues/" + found.ID()).OK().Has(M{"allowance.limitRuns": 30})
			})
		})
	}
}
