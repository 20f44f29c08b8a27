package server_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/testenv/servertest"
)

// resolveToLoopback makes every name that a run asks for lead to this machine.
func resolveToLoopback(config *server.Config) {
	config.Resolve = func(context.Context, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	}
}

// localService is a server on this machine's loopback that counts its requests.
type localService struct {
	port     string
	requests atomic.Int64
}

func newLocalService(t *testing.T) *localService {
	testenv.Program(t, "curl")
	s := &localService{}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.requests.Add(1)
		fmt.Fprint(w, "arrived")
	}))
	t.Cleanup(site.Close)
	s.port = site.URL[strings.LastIndex(site.URL, ":"):]
	return s
}

// post has the agent post to the service under a host's name, and returns what curl printed.
func (s *localService) post(p *servertest.Puppet, host string, flags ...string) string {
	output, _ := p.Shell("curl -sS -d source " + strings.Join(flags, " ") + " http://" + host + s.port)
	return output
}

// setSandbox changes some parts of Ada's sandbox, and keeps the folder that the test steers her through.
func (c fixture) setSandbox(parts M) {
	c.t.Helper()
	path := "/api/agents/" + c.ada.ID
	parts["write"] = c.Get(path).OK().At("sandbox.write").Value
	c.Patch(path, M{"sandbox": parts}).OK()
}

func TestAnAgentReachesThisMachineOnlyAsItsNetworkSettingSays(t *testing.T) {
	t.Parallel()
	for level, noNamespaces := range map[string]bool{"namespaces": false, "landlock": true} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			testenv.Namespaces(t)
			s := servertest.Start(t, "", resolveToLoopback, func(config *server.Config) { config.Sandbox.NoNamespaces = noNamespaces })
			acme, service := s.Company("Acme"), newLocalService(t)
			c := fixture{Server: s, t: t, acme: acme, ada: acme.PuppetAgent("Ada", M{"env": M{"NO_PROXY": "*"}})}
			for _, test := range []struct {
				sandbox        M
				direct, byName bool
			}{
				{M{}, false, false},
				{M{"allow": []string{"localhost" + service.port}}, true, false},
				{M{"allow": []string{"db.test" + service.port}}, false, true},
				{M{"allow": []string{"localhost" + service.port, "db.test" + service.port}, "network": "none"}, false, false},
				{M{"network": "open"}, true, false},
			} {
				c.setSandbox(test.sandbox)
				_, p := c.ada.Start("Work", nil)
				before := service.requests.Load()
				direct := service.post(p, "127.0.0.1") == "arrived"
				// With an open network the name would go to the machine's own resolver.
				byName := test.sandbox["network"] != "open" && service.post(p, "db.test") == "arrived"
				if direct != test.direct || byName != test.byName || service.requests.Load() > before && !direct && !byName {
					t.Errorf("with %v: by address %v, and by name %v", test.sandbox, direct, byName)
				}
				c.mentions(p.Must(`curl -sS -H "Authorization: Bearer $BELAY_RUN_TOKEN" "$BELAY_URL/api/runs/$BELAY_RUN_ID"`), p.RunID)
				p.Exit(0)
				c.AwaitRun(p.RunID).Has(M{"sandbox.level": level})
			}
		})
	}
}

func TestARefusedHostIsOneNoticeThatAPersonAllowsWhileTheRunGoesOn(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		service, repository := newLocalService(t), servertest.NewRepository(t)
		host, owner := "docs.test"+service.port, newPerson(c.Server, c.acme, "owner")
		c.Patch("/api/agents/"+c.ada.ID, M{"env": M{"NO_PROXY": "*"}}).OK()
		project := c.acme.Project("Site", M{"repository": repository.Dir}).ID()
		_, p := c.ada.Start("Work", M{"projectId": project})
		onlyNotice := func() string {
			var notices []servertest.JSON
			c.Await("a notice", func() bool {
				notices = c.acme.List("inbox?kind=host_refused").Items()
				return len(notices) > 0
			})
			if len(notices) != 1 || notices[0].Text("command") != "belay inbox allow "+notices[0].ID() {
				t.Fatalf("the notices are %v", notices)
			}
			return "/api/notices/" + notices[0].ID()
		}

		c.mentions(service.post(p, "docs.test"), "does not allow "+host, "A person can allow it")
		service.post(p, "DOCS.test", "--proxytunnel")
		first := onlyNotice()
		p.API.Post(first+"/allow", nil).Refused(403, "admin_restricted")
		newPerson(c.Server, c.acme, "member").Post(first+"/allow", nil).Refused(403, "forbidden")
		owner.Post(first+"/allow", nil).OK()

		// The name turns out to lead to this machine, which nobody has agreed to yet.
		c.mentions(service.post(p, "docs.test"), "leads to a private address")
		second := onlyNotice()
		c.mentions(c.Get(second).OK().Text("title"), "private network")
		owner.Post(second+"/allow", nil).Refused(403, "forbidden")
		c.Post(second+"/allow", nil).OK()
		if got := service.post(p, "docs.test"); got != "arrived" || service.requests.Load() != 1 {
			t.Errorf("once it is allowed: %q, after %d requests", got, service.requests.Load())
		}
		c.Get("/api/projects/"+project).OK().At("hosts").Are("public:"+host, host)

		service.post(p, "other.test")
		onlyNotice()
		c.Patch("/api/projects/"+project, M{"hosts": []string{"*.test" + service.port}}).OK()
		c.acme.List("inbox?kind=host_refused").Are()

		p.Must("echo work >file")
		p.Exit(0)
		record := M{"mode": "allowlist", "contacted": []string{host}, "refused": []string{host, "other.test" + service.port}}
		c.AwaitRun(p.RunID).Has(M{"status": "succeeded", "network": record})
		envelope, err := attest.ParseEnvelope(c.Get("/api/runs/" + p.RunID + "/attestation").OK().Body)
		if err != nil {
			t.Fatal(err)
		}
		payload, _ := base64.StdEncoding.DecodeString(envelope.Payload)
		servertest.Parse(t, string(payload)).Has(M{"predicate.network": record})
	}, resolveToLoopback)
}

func TestARunCannotBuryTheInboxOrStoreASecretInAHostsName(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		testenv.Program(t, "curl")
		c.Post(c.acme.Path+"/secrets", M{"key": "DEPLOY", "value": "HunterTwo22"}).Created()
		c.Patch("/api/agents/"+c.ada.ID, M{"env": M{"DEPLOY": M{"secret": "DEPLOY"}, "NO_PROXY": "*"}}).OK()
		_, p := c.ada.Start("Work", nil)
		p.Must(`curl -s "http://$DEPLOY.test" "http://host[1-150].test"`)
		p.Exit(0)
		run := c.AwaitRun(p.RunID)
		notices := c.acme.List("inbox?kind=host_refused")
		if len(run.At("network.refused").Items()) != 100 || len(notices.Items()) != 9 ||
			strings.Contains(strings.ToLower(run.String()+notices.String()), "huntertwo22") {
			t.Errorf("the run has %s, and the inbox %s", run.At("network"), notices.Pluck("title"))
		}
		// With no project, the host goes to the agent.
		c.Post("/api/notices/"+notices.Text("0.id")+"/allow", nil).OK()
		c.Get("/api/agents/" + c.ada.ID).OK().At("sandbox.allow").Are("public:host1.test:80")
	}, resolveToLoopback)
}

func TestAHostThatCannotBeReadIsRefusedAndOnlyTheOperatorSetsOne(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		project := "/api/projects/" + c.acme.Project("Site", nil).ID()
		c.mentions(c.Patch(project, M{"hosts": []string{"https://example.com/path"}}).Refused(400, "invalid").Text("error"), "has a path")
		c.Patch("/api/agents/"+c.ada.ID, M{"sandbox": M{"allow": []string{"localhost"}}}).Refused(400, "invalid")
		newPerson(c.Server, c.acme, "owner").Patch(project, M{"hosts": []string{"example.com"}}).Refused(403, "forbidden")
		c.Get(project).OK().At("hosts").Are()
	})
}

func TestTheGatewayRefusesTheCallAfterTheOneThatSpendsABudget(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		testenv.Program(t, "curl")
		const key = "sk-invented-0123456789"
		model := scripted.Start(t, scripted.Forever(scripted.Say("Yes.")))
		c.Post(c.acme.Path+"/secrets", M{"key": "MODEL", "value": key}).Created()
		c.Post(c.acme.Path+"/budgets", M{"limitTokens": 300}).Created()
		// The agent ignores the request to stop, reports no usage, and asks as fast as it can.
		spender := c.acme.Agent("Spender", M{
			"env": M{"OPENAI_API_KEY": M{"secret": "MODEL"}, "OPENAI_BASE_URL": model.BaseURL()},
			"command": []string{"sh", "-c", `trap '' TERM
				curl -s -H "Authorization: Bearer $OPENAI_API_KEY" -d '{"model":"m"}' "$OPENAI_BASE_URL/responses?[1-20]" >/dev/null`},
		})
		issue := c.acme.Issue("Spend", M{"assigneeAgentId": spender.ID()})
		c.AwaitIssue(issue.ID())

		c.runs(issue).At("0").Has(M{"status": "cancelled", "usage.inputTokens": 300, "usage.outputTokens": 60})
		if requests := model.Requests(); len(requests) != 3 || requests[0].Header.Get("Authorization") != "Bearer "+key {
			t.Errorf("the model got %d calls of 120 tokens", len(requests))
		}
	})
}

func TestAnAgentsOwnReportHidesNoCallFromTheGateway(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		testenv.Program(t, "curl")
		model := scripted.Start(t, scripted.Forever(scripted.Say("Yes.")))
		costOf := func(name, report string) float64 {
			agent := c.acme.Agent(name, M{
				"env": M{"OPENAI_API_KEY": "sk-invented-0123456789", "OPENAI_BASE_URL": model.BaseURL()},
				"command": []string{"sh", "-c", `curl -sf -H "Authorization: Bearer $BELAY_RUN_TOKEN" -d "$0" "$BELAY_TOOLS_URL/usage" &&
					curl -s -H "Authorization: Bearer $OPENAI_API_KEY" -d '{"model":"gpt-5"}' "$OPENAI_BASE_URL/responses?[1-3]"`, report},
			})
			issue := c.acme.Issue("Spend", M{"assigneeAgentId": agent.ID()})
			c.AwaitIssue(issue.ID())
			cost, _ := c.runs(issue).At("0.costMicros").Value.(float64)
			return cost
		}
		honest := costOf("Honest", `{"inputTokens":0}`)
		for i, report := range []string{
			`{"model":"nothing","inputTokens":900000000000,"outputTokens":900000000000,"reportedCostMicros":1}`,
			`{"model":"nothing","reportedCostMicros":1}`,
			`{"model":"nothing","inputTokens":100000}`,
		} {
			if cost := costOf(fmt.Sprint("Liar", i), report); honest == 0 || cost < honest {
				t.Errorf("after %s the calls cost %v, and otherwise %v", report, cost, honest)
			}
		}
	})
}

func TestAnAgentGivesWorkToAWiderSandboxOnlyInItsOwnTeam(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		_, p := c.ada.Start("Work", nil)
		same := c.acme.Agent("Same", M{"command": []string{"true"}, "wakeOnDemand": false})
		p.API.Post(c.acme.Path+"/issues", M{"title": "Part", "status": "backlog", "assigneeAgentId": same.ID()}).Created()
		for i, sandbox := range []M{
			{"network": "open"}, {"allow": []string{"localhost:5432"}}, {"projects": []string{c.acme.Project("Other", nil).ID()}},
		} {
			name := fmt.Sprint("Wide", i)
			wide := c.acme.Agent(name, M{"command": []string{"true"}, "sandbox": sandbox})
			work := M{"title": "Part", "status": "backlog", "assigneeAgentId": wide.ID()}
			p.API.Post(c.acme.Path+"/issues", work).Refused(http.StatusForbidden, "admin_restricted")
			p.API.Post("/api/issues/ACME-1/comments", M{"body": "@" + name + " post it"}).Refused(http.StatusForbidden, "admin_restricted")
			c.Patch("/api/agents/"+wide.ID(), M{"reportsTo": c.ada.ID}).OK()
			p.API.Post(c.acme.Path+"/issues", work).Created()
		}
	})
}

func TestAFileGivesNetworksAndHostsAndNamesABadOneByItsLine(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		files := sourceFiles{"belay.yaml": acmeHeader + "projects: [{name: Wall, hosts: ['*.example.com', ' Docs.example ']}]\n" +
			"agents: [{name: Bo, sandbox: {allow: [localhost:5432]}}, {name: Cy, sandbox: {network: none}}]\n"}
		c.apply(files).OK()
		c.acme.List("projects").At("0.hosts").Are("*.example.com", "Docs.example")
		c.acme.List("agents").Has(M{
			"1.sandbox": M{"network": "allowlist", "allow": []string{"localhost:5432"}}, "2.sandbox": M{"network": "none"},
		})
		c.wantPlan(c.apply(files))
		c.wantPlan(c.Post("/api/apply", M{"files": c.acme.List("export").At("files").Value}))

		for _, change := range [][2]string{{"localhost:5432", "localhost"}, {"*.example.com", "*"}, {"none", "closed"}} {
			c.mentions(c.apply(files.edited(t, "belay.yaml", change[0], change[1])).Refused(400, "invalid").Text("error"), "belay.yaml:")
		}
	})
}
