package server_test

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// Each id parameter of each route is tried in turn. That id and the later ones belong to the other company, and the earlier
// ones to the caller's.
func TestAnotherCompanysEntitiesLookLikeUnknownOnes(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		other := c.Company("Other")
		ours, theirs, owner := createOneOfEach(t, c.Server, c.acme), createOneOfEach(t, c.Server, other), newPerson(c.Server, c.acme, "owner")
		_, p := c.ada.Start("Work", nil)
		before := other.List("activity")
		for _, op := range operations(t, c.Server) {
			if op.public || strings.Contains(op.path, "/me/") {
				continue
			}
			own, foreign := ours.idsFor(t, op), theirs.idsFor(t, op)
			for at := range foreign {
				if own[at] == foreign[at] {
					continue // a key or a number, which names nothing by itself
				}
				tried := slices.Concat(own[:at], foreign[at:])
				unknown := slices.Concat(own[:at], []string{unknownID}, foreign[at+1:])
				want := op.send(owner.Caller, op.pathOf(unknown)).Refused(404, "not_found")
				got := op.send(owner.Caller, op.pathOf(tried)).Refused(404, "not_found")
				if strings.ReplaceAll(got.String(), foreign[at], unknownID) != want.String() {
					t.Errorf("%s tells a foreign id from an unknown one: %s, %s", op.id, got, want)
				}
				gotByTool, wantByTool := p.Call("call_api", op.argumentsFor(tried)), p.Call("call_api", op.argumentsFor(unknown))
				if strings.ReplaceAll(gotByTool.String(), foreign[at], unknownID) != wantByTool.String() ||
					gotByTool.Status == 200 && gotByTool.Int("status") != 404 {
					t.Errorf("%s by call_api: %s for a foreign id, %s for an unknown one", op.id, gotByTool, wantByTool)
				}
			}
		}
		for field, kind := range map[string]string{
			"projectId": "projects", "parentId": "issues", "assigneeAgentId": "agents", "assigneeUserId": "users", "responsibleUserId": "users",
		} {
			owner.Post(c.acme.Path+"/issues", M{"title": "New", field: theirs[kind]}).Want(404).
				Is(owner.Post(c.acme.Path+"/issues", M{"title": "New", field: unknownID}).Value)
		}
		for field, kind := range map[string]string{"projectId": "projects", "agentId": "agents"} {
			owner.Post(c.acme.Path+"/budgets", M{"limitRuns": 1, field: theirs[kind]}).Want(404).
				Is(owner.Post(c.acme.Path+"/budgets", M{"limitRuns": 1, field: unknownID}).Value)
		}
		owner.Post(c.acme.Path+"/tokens", M{"userId": theirs["users"]}).Refused(404, "not_found")
		p.API.Get("/api/issues/OTHE-1").Refused(404, "not_found")
		p.API.Get(c.acme.Path+"/runs?issueId=OTHE-1").Refused(404, "not_found")
		p.API.Get("/api/companies").OK().Pluck("name").Are("Acme")
		other.List("activity").Is(before.Value)
	})
}

// The same, for a run in one project and the entities of a second. Besides, no answer that the run can get names anything of the
// second project, while a run whose agent is given that project gets all that a person does.
func TestAnotherProjectsEntitiesLookLikeUnknownOnes(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(t *testing.T, c fixture) {
		ours, second := createOneOfEach(t, c.Server, c.acme), c.acme.Project("Classified", nil).ID()
		secret := createProjectWork(c.Server, c.acme, "Classified", second)
		secret["projects"] = second
		theirs, marks := maps.Clone(ours), []string{"Classified"}
		for kind, id := range secret {
			theirs[kind] = id
			if id != ours[kind] {
				marks = append(marks, id)
			}
		}
		_, p := c.ada.Reach(ours["projects"]).Start("Work", nil)
		_, trusted := c.ada.Reach(ours["projects"], second).Start("Work", nil)
		c.Patch("/api/connections/"+ours["connections"], M{"inboundProjectId": second, "inboundAgentId": c.ada.ID}).OK()
		c.Patch("/api/issues/"+ours["issues"], M{"parentId": theirs["issues"]}).OK()
		key := c.As(c.Post("/api/agents/"+ours["agents"]+"/keys", nil).Created().Text("token"))
		before, tried := c.acme.List("activity?entityId="+theirs["issues"]), 0

		for _, op := range operations(t, c.Server) {
			if op.public || restriction(op) != "" {
				continue
			}
			own, foreign := ours.idsFor(t, op), theirs.idsFor(t, op)
			if op.method == http.MethodGet {
				path := op.pathOf(own)
				if strings.Contains(op.String(), `"name":"limit"`) {
					path += "?limit=500"
				}
				wantAbsent(t, op.id, string(p.API.Get(path).Body)+string(key.Get(path).Body), marks...)
				want := c.Get(op.pathOf(foreign)).Status
				if strings.HasPrefix(op.pathOf(foreign), "/api/allowances/") {
					want = http.StatusNotFound // a run sees only the allowance that pays for it
				}
				trusted.API.Get(op.pathOf(foreign)).Want(want)
			}
			for at := range foreign {
				if own[at] == foreign[at] {
					continue
				}
				tried++
				ids := slices.Concat(own[:at], foreign[at:])
				unknown := slices.Concat(own[:at], []string{unknownID}, foreign[at+1:])
				for _, caller := range []servertest.Caller{p.API, key} {
					op.send(caller, op.pathOf(ids)).Refused(404, "not_found").Is(op.send(caller, op.pathOf(unknown)).Value)
				}
				p.CallWithID(op.id, "call_api", op.argumentsFor(ids)).Is(p.CallWithID(op.id, "call_api", op.argumentsFor(unknown)).Value)
			}
		}
		if tried < 68 {
			t.Errorf("only %d ids of the second project were tried", tried)
		}
		for _, list := range []string{"activity", "approvals", "assets", "budgets", "inbox", "interactions", "issues", "routines", "runs"} {
			path := c.acme.Path + "/" + list + "?limit=500"
			trusted.API.Get(path).OK().Is(c.Get(path).Value)
		}
		wantAbsent(t, "the usage", p.API.Get(c.acme.Path+"/usage?groupBy=project").OK().String(), marks...)
		wantPhrases(t, trusted.API.Get(c.acme.Path+"/usage?groupBy=project").OK().String(), "Classified")
		c.acme.List("activity?entityId=" + theirs["issues"]).Is(before.Value)
	})
}

func TestEveryMutationIsAnsweredAgainFromItsKey(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		things, succeeded := createOneOfEach(t, c.Server, c.acme), 0
		c.Restart(withoutLocalRunner)
		for _, op := range operations(t, c.Server) {
			if op.method == http.MethodGet || op.public || strings.Contains(op.path, "/me/") {
				continue
			}
			keyed, path := c.With("Idempotency-Key", op.id), op.pathOf(things.idsFor(t, op))
			first := op.send(keyed, path)
			if first.Status >= 300 {
				continue
			}
			succeeded++
			ownChanges := func() string { return c.Get(c.acme.Path + "/activity?limit=500").String() }
			before := strings.Count(ownChanges(), `"actorType":"user"`)
			again := op.send(keyed, path).Want(first.Status)
			if shown, isObject := first.Value.(M); isObject {
				maps.DeleteFunc(shown, func(field string, _ any) bool {
					return field == "token" || strings.HasSuffix(strings.ToLower(field), "secret") || op.path == "/api/sign-in-links" && field == "url"
				})
			}
			again.Is(first.Value)
			if after := strings.Count(ownChanges(), `"actorType":"user"`); after != before {
				t.Errorf("%s happened again", op.id)
			}
		}
		if succeeded < 56 {
			t.Errorf("only %d mutations were tried", succeeded)
		}
	})
}

// The harness also fails a test whose server logs an error.
func TestNoMalformedRequestIsAServerError(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(t *testing.T, c fixture) {
		things := createOneOfEach(t, c.Server, c.acme)
		c.Restart(withoutLocalRunner)
		owner := newPerson(c.Server, c.acme, "owner")
		try := func(op operation, path string, body any) {
			if reply := owner.Do(op.method, path, body); reply.Status >= 500 || reply.Status == 0 {
				t.Errorf("%s %s with %.200s: %d %s", op.method, path, servertest.Encode(body), reply.Status, reply.Body)
			}
		}
		for _, op := range operations(t, c.Server) {
			if op.method == http.MethodDelete || strings.HasSuffix(op.path, "/stream") || strings.HasSuffix(op.path, "/terminal") ||
				strings.Contains(op.path, "/me/") {
				continue
			}
			ids := things.idsFor(t, op)
			for at := range ids {
				for _, odd := range []string{"%20", "%00", "%FF", "-1", "9223372036854775808", "'%25_"} {
					try(op, op.pathOf(slices.Concat(ids[:at], []string{odd}, ids[at+1:])), validBody(op))
				}
			}
			parameters, _ := op.Value.(M)["parameters"].([]any)
			for _, parameter := range parameters {
				for _, odd := range []string{"-1", "\x00", "9223372036854775807", "'%_\\,"} {
					if parameter.(M)["in"] == "query" {
						try(op, op.pathOf(ids)+"?"+url.Values{parameter.(M)["name"].(string): {odd}}.Encode(), nil)
					}
				}
			}
			fields, _ := op.body["properties"].(M)
			for field := range fields {
				for _, odd := range []any{nil, " ", -1, []any{nil}, M{"": nil}} {
					body, _ := validBody(op).(M)
					body[field] = odd
					try(op, op.pathOf(ids), body)
				}
			}
		}
	})
}

func TestNoMalformedArgumentIsAServerErrorOrLeavesAReceipt(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		_, p := c.ada.Start("Work", nil)
		for _, tool := range p.Tools.Get("/tools").OK().Items() {
			name, schema := tool.Text("name"), tool.At("inputSchema").Value.(M)
			c.mentions(p.Tools.Post("/tools/"+name, M{"arguments": `{"as":"text"}`}).Want(400).Text("error"), "JSON string")
			for field, property := range schema["properties"].(M) {
				wrong := map[any]any{"string": M{}, "integer": "1", "object": "{}", "array": "[]", "boolean": "true"}[property.(M)["type"]]
				arguments := exampleOf(schema).(M)
				arguments[field] = wrong
				c.mentions(p.Call(name, arguments).Refused(400, "invalid").Text("error"), field)
			}
		}
		receipts(c.Server, p).Are()
	})
}
