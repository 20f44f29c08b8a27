package server_test

import (
	"testing"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

const shopAPI = `{"openapi": "3.0.0", "info": {"title": "Shop", "version": "1"}, "paths": ` +
	`{"/stock": {"get": {"operationId": "stock", "responses": {"200": {"description": "ok"}}}}}}`

// contextDigests runs each agent once, and returns the digest of its context by its name.
func contextDigests(s *servertest.Server, company string) M {
	digests := M{}
	for _, agent := range s.Get(company + "/agents").OK().Items() {
		issue := s.Post(company+"/issues", M{"title": "Work", "assigneeAgentId": agent.ID()}).Created()
		s.AwaitIssue(issue.ID()).Has(M{"status": "done"})
		digests[agent.Text("name")] = s.Get(company + "/runs?issueId=" + issue.ID()).OK().Text("0.contextDigest")
	}
	return digests
}

func TestAnExportAppliedToAnEmptyHomeGivesEveryAgentTheSameContext(t *testing.T) {
	testenv.Slow(t)
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := fixture{Server: s, t: t, acme: s.Company("Acme")}
		hire := func(name string, skills []M, instructions M, grants ...M) {
			path := "/api/agents/" + c.acme.Agent(name, M{"command": []string{"true"}, "env": M{"T": M{"secret": "SHOP_TOKEN"}}}).ID()
			c.Put(path+"/skills", append([]M{}, skills...)).OK()
			c.Put(path+"/tools", append([]M{}, grants...)).OK()
			if instructions != nil {
				c.Put(path+"/instructions", instructions).OK()
			}
		}
		addSecret := func(to *servertest.Server, company string) {
			to.Post(company+"/secrets", M{"key": "SHOP_TOKEN", "value": "invented-value"}).Created()
		}
		addSecret(s, c.acme.Path)

		// A package with no name of its own, binary and executable files; then its second version.
		knots := sourceFiles{
			"SKILL.md": "\uFEFF---\r\ndescription: Ties.\r\n---\r\nOld\r\n", "run.sh": "#!/bin/sh\n", "pic.bin": "\xff\x00\xfe", "a b/é.txt": "",
		}
		c.importSkills(M{"source": knots.folder(t, "knots")}).Created()
		c.importSkills(M{"source": knots.edited(t, "SKILL.md", "Old", "New").folder(t, "knots")}).Created()
		c.importSkills(M{"as": "repository", "source": sourceFiles{
			"SKILL.md": "---\ndescription: Top.\n---\n", "x/SKILL.md": skillText("x"),
			"y/SKILL.md": skillText("y"), "y/agents/openai.yaml": "a: b\n", "shared.md": "Both",
		}.folder(t, "top")}).Created()
		c.importSkills(M{"key": "Mapped/1", "source": sourceFiles{"doc.md": skillText("mapped")}.folder(t, "m"), "files": []M{
			{"path": "SKILL.md", "sourcePath": "doc.md"},
		}}).Created()
		repository := servertest.NewRepository(t)
		for _, body := range []string{"One", "Two"} {
			sourceFiles{"g/SKILL.md": skillText("g") + body}.commitTo(t, repository)
			c.importSkills(M{"source": "file://" + repository.Dir}).Created()
		}
		sourceFiles{"g/SKILL.md": skillText("g") + "Never imported"}.commitTo(t, repository)

		shop := c.service()
		for _, connection := range []M{
			{
				"name": "shop", "transport": "mcp_remote", "url": shop.URL, "instructions": "  Buy\tlittle.\r\n\n",
				"headers": M{"Authorization": M{"secret": "SHOP_TOKEN"}}, "risks": M{"buy": "read"},
			},
			{"name": "rest", "transport": "rest_api", "url": shop.URL, "openapi": shopAPI, "toolPrefix": ""},
			{
				"name": "local", "transport": "cli",
				"connectorId": c.Post(c.acme.Path+"/connectors", M{"source": scriptConnector(t, "1.0.0", "")}).Created().ID(),
			},
		} {
			c.Post(c.acme.Path+"/connections", connection).Created().Has(M{"health": "healthy"})
		}
		include := func(name string) M { return M{"effect": "include", "connection": name} }
		hire("Bare", nil, nil)
		hire("Newest", []M{{"key": "knots"}, {"key": "g"}}, M{
			"entryPath": "docs/ME.md", "files": M{"docs/ME.md": "\uFEFFGo\r\n", "go.sh": "#!"}, "executable": []string{"go.sh"},
		})
		hire("Pinned", []M{{"key": "knots", "versionId": "1"}, {"key": "g", "versionId": "1"}, {"key": "x", "versionId": "1"}}, nil)
		hire("../Tree", []M{
			{"key": "top"}, {"key": "x"}, {"key": "y"}, {"key": "Mapped/1"},
		}, M{"source": sourceFiles{"AGENTS.md": "Follow", "b.bin": "\xff"}.folder(t, "live")})
		hire("tree", nil, M{"files": M{"AGENTS.md": "Shop"}}, include("shop"), M{
			"effect": "exclude", "connection": "shop", "tool": "burn",
		}, include("rest"), include("local"))
		c.acme.Project("Wall", M{"description": "true"})
		routine := c.Post(c.acme.Path+"/routines", M{"title": "1.10", "description": "a: b\n  # c\n", "status": "paused"}).Created()
		c.Post("/api/routines/"+routine.ID()+"/triggers", M{"kind": "cron", "cronExpression": "@daily", "timezone": "Asia/Tokyo"}).Created()
		for range 2 {
			c.Post(c.acme.Path+"/budgets", M{"limitRuns": 100}).Created()
		}

		exported := c.acme.List("export")
		wantAbsent(t, "the export", exported.String(), "invented-value")
		request := M{"files": exported.At("files").Value, "locked": true}
		c.wantPlan(c.Post("/api/apply", request))

		empty := c.emptyHome()
		c.mentions(empty.Post("/api/apply", request).Refused(400, "invalid").Text("error"),
			`belay company add "Acme" --prefix ACME`, "belay secret add SHOP_TOKEN")
		copied := empty.Company("Acme")
		addSecret(empty, copied.Path)
		empty.Post("/api/apply", request).OK()
		c.wantPlan(empty.Post("/api/apply", request))

		digests, distinct := contextDigests(s, c.acme.Path), map[any]bool{}
		servertest.Parse(t, servertest.Encode(contextDigests(empty, copied.Path))).Is(digests)
		for _, digest := range digests {
			distinct[digest] = true
		}
		if len(distinct) != 5 {
			t.Errorf("the five agents should differ: %v", digests)
		}
		copied.List("export").At("files").Is(exported.At("files").Value)
	})
}

func TestAnExportNamesASecretInPlaceOfAPastedKeyAndLeavesOutWhoIsGone(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		gone := c.acme.Agent("Retired", nil).ID()
		c.acme.Agent("Bo", M{"reportsTo": gone, "env": M{"OPENAI_API_KEY": "sk-invented-value", "GIT_AUTHOR_NAME": "Bo Climber"}})
		c.Post("/api/agents/"+gone+"/terminate", nil).OK()
		exported := c.acme.List("export")
		wantAbsent(t, "the export", exported.String(), "sk-invented-value")
		wantAbsent(t, "belay.yaml", exported.Text("files.0.text"), "Retired")
		c.mentions(exported.Text("files.0.text"), "secrets: [AGENT_BO_OPENAI_API_KEY]", "GIT_AUTHOR_NAME: Bo Climber")
		c.mentions(exported.At("warnings").String(), "looks like a credential", "terminated")
	})
}

func TestAnExportKnowsACredentialByItsFormOrItsDeclaration(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		c.acme.Agent("Bo", M{"env": M{"GITHUB_PAT": "plain-one", "DATABASE": "postgres://me:plain-two@db.example/shop", "COLOUR": "blue"}})
		connection := draftConnection("shop")
		connection["headers"], connection["credentialFields"] = M{"X-Shop": "plain-three"}, []string{"x-shop"}
		c.Post(c.acme.Path+"/connections", connection).Created()
		c.acme.Project("Wall", M{"setup": "login --token=invented"})
		exported := c.acme.List("export")
		wantAbsent(t, "the export", exported.String(), "plain-one", "plain-two", "plain-three")
		c.mentions(exported.Text("files.0.text"), "AGENT_BO_GITHUB_PAT", "AGENT_BO_DATABASE", "CONNECTION_SHOP_X_SHOP", "COLOUR: blue")
		c.mentions(exported.At("warnings").String(), "project Wall: its setup seems to hold a credential")
	})
}
