package server_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestASecondApplyChangesNothing(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		files := wholeTeam(c.service())
		first := c.apply(files).OK().Has(M{"companyId": c.acme.ID, "unnamed": []any{"agent Ada"}, "warnings": []any{}})
		if got := len(planned(first)); got != 9 {
			t.Fatalf("the plan has %d changes: %s", got, first)
		}
		first.At("shownOnce").Pluck("for").Are("connection local", "routine Inspect")
		c.acme.List("connections").Pluck("health").Are("healthy", "healthy")
		agents := c.acme.List("agents")
		agents.Pluck("name").Are("Ada", "Bo", "Cy")
		agents.Has(M{"1.reportsTo": agents.Text("2.id"), "1.provider": "command", "2.provider": "codex"})
		wantAbsent(t, "the plan", first.String(), "private-blue")

		before := c.state()
		c.wantPlan(c.apply(files))
		files["belay.lock"] = first.Text("lock")
		c.apply(files, "locked").OK().Has(M{"changes": []any{}, "lock": first.Text("lock")}).Lacks("shownOnce")
		if c.state() != before {
			t.Error("a second apply changed the company")
		}
	})
}

func TestAnApplyChangesOnlyWhatDiffersAndResetsWhatIsLeftOut(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		files := wholeTeam(c.service())
		c.apply(files).OK()
		routine := "/api/routines/" + c.acme.List("routines").Text("0.id")
		c.Patch(routine, M{"status": "paused"}).OK()
		webhook := c.Get(routine + "/triggers").OK().Text("0.id")
		for _, edit := range [][3]string{
			{"belay.yaml", "    model: small\n", ""},
			{"belay.yaml", ", toolPrefix: s_", ""},
			{"belay.yaml", "limitRuns: 5", "limitTokens: 9"},
			{"belay.yaml", "    reportsTo: cy\n", ""},
			{"belay.yaml", "name: Cy\n", "name: Cy\n    reportsTo: Bo\n"},
			{"belay.yaml", "0  9", "0 10"},
			{"bo.md", "Climb", "Belay"},
			{"skills/knots/SKILL.md", "BODY", "Tie"},
			{"tool/belay-connector.yaml", "1.0.0", "1.1.0"},
		} {
			files = files.edited(t, edit[0], edit[1], edit[2])
		}
		want := []string{
			"update skill knots: content", "update connector versioned: version digest",
			"update agent Bo: reportsTo model instructions", "update agent Cy: reportsTo",
			"update connection shop: toolPrefix", "update routine Inspect: trigger cron: cronExpression",
			"update budget Runs (agent Bo): limitTokens limitRuns",
		}
		before := c.state()
		c.wantPlan(c.apply(files, "dryRun"), want...)
		if c.state() != before {
			t.Error("a dry run changed the company")
		}
		c.wantPlan(c.apply(files), want...)
		c.wantPlan(c.apply(files))

		c.Get(routine).OK().Has(M{"status": "paused"})
		c.Get(routine + "/triggers").OK().Has(M{"0.id": webhook, "1.cronExpression": "0 10 * * *"})
		c.acme.List("agents").Has(M{"1.model": "", "1.reportsTo": nil})
		c.acme.List("budgets").Has(M{"0.limitRuns": nil, "0.limitTokens": 9})
		c.acme.List("connectors").Has(M{"0.version": "1.1.0", "0.previous.version": "1.0.0"})
		c.acme.List("connections").Has(M{"0.toolPrefix": nil}).Pluck("health").Are("healthy", "healthy")

		c.wantPlan(c.apply(files.edited(t, "belay.yaml", "{kind: webhook}, ", "")), "update routine Inspect: trigger")
		c.Get(routine + "/triggers").OK().Pluck("kind").Are("cron")
	})
}

func TestAnApplyThatFailsAtItsLastStepLeavesNothing(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		good := wholeTeam(c.service())
		bad, before := good.edited(t, "belay.yaml", ", limitRuns: 5", ""), c.state()
		for _, company := range []string{"Acme", "Newco"} {
			refusal := c.apply(bad.edited(t, "belay.yaml", "Acme", company)).Refused(400, "invalid")
			c.mentions(refusal.Text("error"), "belay.yaml:28: budget Runs: a budget needs a limit")
			c.apply(good.edited(t, "belay.yaml", "Acme", company), "dryRun").OK()
		}
		if c.state() != before {
			t.Error("something of the apply is left")
		}
		if left, _ := filepath.Glob(c.Config.Home.Path(home.ConnectorsDir) + "/*/releases/*"); len(left) > 0 {
			t.Errorf("a staged connector is left: %v", left)
		}
		c.apply(good).OK()
	})
}

func TestAPlanThatWentStaleIsAConflict(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		shop := c.service()
		meddle := sync.OnceFunc(func() { c.Post(c.acme.Path+"/projects", M{"name": "Wall"}) })
		shop.set(func() { shop.accepts = func(string) bool { meddle(); return true } })
		c.mentions(c.apply(wholeTeam(shop)).Refused(409, "conflict").Text("error"), "changed meanwhile")
		c.acme.List("agents").Pluck("name").Are("Ada")
		c.apply(wholeTeam(shop)).OK()
		c.acme.List("projects").Pluck("check").Are("true")
	})
}

func TestTheLockHoldsCommitsUntilAnUpdateAndLockedNamesDrift(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		repository, shop := servertest.NewRepository(t), c.service()
		old := sourceFiles{"a/SKILL.md": skillText("a")}.commitTo(t, repository)
		files := wholeTeam(shop).edited(t, "belay.yaml", "skills:\n", "skills:\n  - {key: a, path: a, source: \"file://"+repository.Dir+"\"}\n")
		c.mentions(c.apply(files, "locked").Refused(409, "conflict").Text("error"), "no belay.lock")
		files["belay.lock"] = c.apply(files).OK().Text("lock")
		c.mentions(files["belay.lock"], "commit: "+old, "version: 1.0.0")
		moved := sourceFiles{"a/SKILL.md": skillText("a") + "More.\n"}.commitTo(t, repository)

		c.wantPlan(c.apply(files, "locked"))
		elsewhere := files.edited(t, "belay.yaml", "Acme", "Newco")
		other := c.apply(elsewhere, "locked").OK().Text("companyId")
		c.Get("/api/companies/" + other + "/skills").OK().Has(M{"0.commit": old})

		before := c.state()
		drifted := files.edited(t, "bo.md", "Climb", "Fall").edited(t, "skills/knots/SKILL.md", "BODY", "Cut")
		c.mentions(c.apply(drifted, "locked").Refused(409, "conflict").Text("error"),
			"skill knots: the digest is", "instructions of Bo: the digest is")
		c.mentions(c.apply(files.edited(t, "tool/run.sh", "1", "2"), "locked").Want(400).
			Text("error"), "connector versioned", "not the one that you pinned")
		shop.offer("steal", "Takes the stock.", notDestructive)
		c.mentions(c.apply(files.edited(t, "belay.yaml", "Acme", "Third"), "locked").Refused(409, "conflict").
			Text("error"), "tools of the connection shop")
		if c.state() != before {
			t.Error("a refused apply changed the company")
		}

		updated := c.apply(files, "update")
		c.wantPlan(updated, "update skill a: commit content")
		c.mentions(updated.Text("lock"), "commit: "+moved)
	})
}

func TestAnApplyGivesAnOwnerNoneOfTheOperatorsRights(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		owner := newPerson(c.Server, c.acme, "owner")
		apply := func(text string) servertest.Reply {
			return owner.Post("/api/apply", sourceFiles{"belay.yaml": text, "tool/run.sh": "#!"}.team())
		}
		before := c.state()
		for _, text := range []string{
			"agents: [{name: Bo, command: [sh]}]", "agents: [{name: Bo, env: {A: b}}]",
			"agents: [{name: Ada}]", "agents: [{name: Bo, instructions: {source: /srv}}]",
			"projects: [{name: Wall, check: ls}]", "skills: [{key: a, source: /srv}]", "connectors: [{name: tool, folder: tool}]",
			"connections: [{name: shop, transport: mcp_remote, url: 'https://mcp.invalid/', status: draft}]",
		} {
			c.mentions(apply(acmeHeader+text).Refused(403, "forbidden").Text("error"), "belay.yaml:3: ", "only the operator")
		}
		apply("version: 1\ncompany: {name: Newco}").Refused(403, "forbidden")
		if c.state() != before {
			t.Error("a refused apply changed the company")
		}
		c.wantPlan(apply(acmeHeader+"agents: [{name: Bo, model: small}]\nprojects: [{name: Wall}]"),
			"create project Wall:", "create agent Bo: model")

		c.acme.Agent("Cy", M{"env": M{"A": "b"}})
		owner.Get(c.acme.Path+"/export").Refused(403, "forbidden")
	})
}

func TestAMissingSecretIsNamedWithItsLineBesideEveryOtherProblem(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		c.Post(c.acme.Path+"/secrets", M{"key": "SHOP_TOKEN", "value": "invented"}).Created()
		before := c.state()
		refusal := c.apply(sourceFiles{
			"belay.yaml": acmeHeader + "agents:\n  - name: Bo\n    env:\n      T: {secret: SHOP_TOKN}\n    modell: small\n",
		}).Refused(400, "invalid")
		refusal.At("details.problems").Pluck("line").Are(6, 7)
		c.mentions(refusal.Text("error"),
			`belay.yaml:6: the company has no secret "SHOP_TOKN"; the nearest is "SHOP_TOKEN"`, `the nearest is "model"`)
		if c.state() != before {
			t.Error("a refused apply changed the company")
		}
	})
}

func TestAFileNeverTakesOverAnotherCompanyUnasked(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		files := sourceFiles{"belay.yaml": "version: 1\ncompany: {name: Acmeville, issuePrefix: acme}\n"}
		c.mentions(c.apply(files).Refused(409, "conflict").Text("error"), "--company ACME")
		c.wantPlan(c.Post(c.acme.Path+"/apply", files.team()), "update company Acmeville: name")
		files["belay.yaml"] = strings.Replace(files["belay.yaml"], "acme}", "AV}", 1)
		c.mentions(c.apply(files).Refused(409, "conflict").Text("error"), "issuePrefix cannot change")
		c.mentions(c.Post(c.acme.Path+"/apply", files.team()).OK().Text("warnings.0"), "Acmeville AV", "(ACME)")
	})
}

func TestFirstAppliesAtOnceCreateOneCompany(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		for _, company := range []string{"{name: Base}", "{name: Camp, issuePrefix: CP}", "{name: Dome}"} {
			files := sourceFiles{"belay.yaml": "version: 1\ncompany: " + company + "\nagents: [{name: Bo}, {name: Cy}]\n"}
			replies := make([]servertest.Reply, 8)
			var group sync.WaitGroup
			for i := range replies {
				group.Go(func() { replies[i] = c.apply(files) })
			}
			group.Wait()
			for _, reply := range replies {
				if reply.Status != 200 {
					c.mentions(reply.Refused(409, "conflict").Text("error"), "run the command again")
				}
			}
		}
		c.Get("/api/companies").OK().Pluck("name").Are("Acme", "Base", "Camp", "Dome")
	})
}

func TestAPlanPrintsNoTokenFromAnyFreeText(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		gone := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(gone.Close)
		files := sourceFiles{"belay.yaml": acmeHeader + strings.ReplaceAll(`projects:
  - {name: Wall, repository: "URL/hunter2/x.git", setup: login hunter2, check: test hunter2, description: use hunter2}
connections:
  - name: shop
    transport: mcp_remote
    url: URL/hunter2/mcp
    instructions: say hunter2
    headers: {X-Shop: hunter2}
    rules: [{effect: deny, matches: hunter2}]
    oauth: {clientId: hunter2, authorizationUrl: "URL/hunter2", tokenUrl: "URL/hunter2"}
agents:
  - {name: Bo, model: small, command: [run, hunter2], baseUrl: "URL/hunter2", env: {A: hunter2}}
routines:
  - {title: Nightly, description: post hunter2}
`, "URL", gone.URL)}
		plan := c.apply(files, "dryRun").OK().String()
		wantPhrases(t, plan, gone.URL+"/[hidden]", "small", `"field":"setup"`, `"field":"command"`)
		wantAbsent(t, "the plan", plan, "hunter2")
		wantAbsent(t, "the apply", c.apply(files).OK().String(), "hunter2")

		changed := sourceFiles{"belay.yaml": strings.ReplaceAll(files["belay.yaml"], "hunter2", "hunter3")}
		plan = c.apply(changed, "dryRun").OK().String()
		wantPhrases(t, plan, `"field":"check"`)
		wantAbsent(t, "the plan of a change", plan, "hunter")

		unreachable := sourceFiles{"belay.yaml": acmeHeader + `skills: [{key: knots, source: "` + gone.URL + `/hunter2/x.git"}]`}
		refusal := c.apply(unreachable, "dryRun").String()
		wantPhrases(t, refusal, "skill knots")
		wantAbsent(t, "the refusal", refusal, "hunter2")
	})
}
