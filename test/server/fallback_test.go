package server_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/testenv/servertest"
	"github.com/belay/belay/internal/wire"
)

// The exit statuses with which a puppet has its provider report a vendor's refusal.
const (
	outOfQuota = 75 + iota
	overloaded
	outOfCredit
)

// refusingSession is a command agent's session that turns those statuses into refusals, and names its model in the prompt.
type refusingSession struct {
	provider.Session
	agent wire.Agent
}

func (s refusingSession) Turn(ctx context.Context, prompt string) error {
	told := fmt.Sprintf("model=%s effort=%s noRepositoryConfig=%t\n", s.agent.Model, s.agent.Effort, s.agent.NoRepositoryConfig)
	err := s.Session.Turn(ctx, told+prompt)
	for status, cause := range map[int]wire.Refusal{outOfQuota: "", overloaded: wire.Overloaded, outOfCredit: wire.NoCredit} {
		if err != nil && strings.Contains(err.Error(), fmt.Sprint("status ", status)) {
			return &provider.QuotaError{Cause: cause, Message: "the vendor says no"}
		}
	}
	return err
}

func eachRefusing(t *testing.T, test func(*testing.T, fixture)) {
	t.Helper()
	eachFixture(t, func(t *testing.T, c fixture) {
		c.acme.Runner("refusing", func(config *runner.Config) {
			open := config.Providers[enum.ProviderCommand]
			config.Providers[enum.ProviderCommand] = func(ctx context.Context, run *provider.Run) (provider.Session, error) {
				session, err := open(ctx, run)
				return refusingSession{session, run.Agent}, err
			}
		})
		test(t, c)
	}, withoutLocalRunner)
}

// waiting returns the issue's run with this index, once it is queued.
func (c fixture) waiting(issue servertest.JSON, index int) servertest.JSON {
	c.t.Helper()
	c.Await("the successor", func() bool { return len(c.runs(issue).Items()) > index })
	return c.Get("/api/runs/" + c.runs(issue).Items()[index].ID()).OK().Has(M{"status": "queued"})
}

func (c fixture) skipTheWait(issue servertest.JSON) {
	c.t.Helper()
	c.Patch("/api/issues/"+issue.ID(), M{"resume": true}).OK()
}

func TestAnOverloadIsWaitedOutWithoutUsingUpTheAllowance(t *testing.T) {
	eachRefusing(t, func(_ *testing.T, c fixture) {
		c.Patch(c.acme.Path, M{"allowance": M{"limitRuns": 1}}).OK()
		issue, p := c.ada.Start("Climb", nil)
		for i := 1; i <= 3; i++ {
			p.Exit(overloaded)
			c.waiting(issue, i).Has(M{"wakeReason": "overloaded", "waitingFor": "the end of the model's overload"}).Lacks("fallbackFor")
			c.skipTheWait(issue)
			p = c.ada.Next()
		}
		c.uses(p, M{"inputTokens": 5})
		p.Exit(overloaded)
		held := c.AwaitIssue(issue.ID()).Has(M{"status": "in_progress", "allowance.spent.runs": 1})
		held.Text("heldByAllowanceId")
	})
}

func TestFallbacksTakeOverInOrderAndLaterWorkGoesBack(t *testing.T) {
	eachRefusing(t, func(t *testing.T, c fixture) {
		paused, bo := c.acme.PuppetAgent("Paused", nil), c.acme.PuppetAgent("Bo", M{"model": "other", "effort": "low"})
		c.Post("/api/agents/"+paused.ID+"/pause", nil).OK()
		c.Put("/api/agents/"+bo.ID+"/instructions", M{"entryPath": "AGENTS.md", "files": M{"AGENTS.md": "Rules of Bo."}}).OK()
		c.Patch("/api/agents/"+bo.ID, M{"fallback": []M{{"agent": c.ada.ID}}}).OK()
		c.Patch("/api/agents/"+c.ada.ID, M{"model": "large", "fallback": []M{{"model": "small"}, {"agent": paused.ID}, {"agent": bo.ID}}}).OK()
		project := c.acme.Project("Wall", M{"repository": servertest.NewRepository(t).Dir, "check": "test -f second"})
		issue, p := c.ada.Start("Climb", M{"projectId": project.ID()})
		p.Must("echo 1 >first")
		p.Print("The first pitch is done.\n")
		p.Exit(outOfQuota)

		p = c.ada.Next()
		c.mentions(p.Prompt, "model=small", "You take over", "The first pitch is done.")
		p.Exit(outOfCredit)

		p = bo.Next()
		c.mentions(p.Prompt, "model=other effort=low", "You take over", "The first pitch is done.")
		p.Must(`test -f first && grep "Rules of Bo" "$BELAY_INSTRUCTIONS"`)
		p.Call("report_progress", M{"body": "On my way, @Ada."}).OK()
		c.inbox("no_credit")
		p.Exit(0)

		p = bo.Next() // the failed check goes back to the same fallback
		p.Must("echo 2 >second")
		p.Exit(0)
		c.settles(issue, "done", "failed", "failed", "succeeded", "succeeded").Has(M{
			"1.wakeReason": "fallback", "1.model": "small", "1.fallbackFor.model": "large",
			"2.agentId": bo.ID, "2.fallbackFor.agentId": c.ada.ID, "3.fallbackFor.agentName": "Ada",
		})
		c.Get("/api/issues/" + issue.ID()).OK().Has(M{
			"assigneeAgentId": c.ada.ID, "changeSize": M{"files": 2, "linesAdded": 2, "linesRemoved": 0},
		})

		c.comment(issue, "One more pitch.", "reopen")
		p = c.ada.Next()
		c.mentions(p.Prompt, "model=large")
		p.Exit(0)
		c.AwaitIssue(issue.ID()).Has(M{"status": "done"})
		c.inbox("ready")
	})
}

func TestAgentsThatListEachOtherWaitAndAFallbackSeesOnlyItsOwnReach(t *testing.T) {
	eachRefusing(t, func(t *testing.T, c fixture) {
		vault := c.acme.Project("Vault", nil)
		bo := c.acme.PuppetAgent("Bo", M{"fallback": []M{{"agent": c.ada.ID}}})
		c.Patch("/api/agents/"+c.ada.Reach(vault.ID()).ID, M{"fallback": []M{{"agent": bo.ID}}}).OK()
		issue, p := c.ada.Start("Climb", nil)
		p.Print("The vault holds gold.\n")
		p.Exit(outOfQuota)
		p = bo.Next()
		c.mentions(p.Prompt, "You take over")
		wantAbsent(t, "the prompt", p.Prompt, "gold")
		p.API.Get("/api/projects/"+vault.ID()).Refused(404, "not_found")
		p.Exit(outOfQuota)
		c.waiting(issue, 2).Has(M{"agentId": c.ada.ID, "wakeReason": "quota"}).Lacks("fallbackFor")
	})
}

func TestPausingEitherAgentStopsTheFallbacksRun(t *testing.T) {
	eachRefusing(t, func(_ *testing.T, c fixture) {
		bo := c.acme.PuppetAgent("Bo", nil)
		c.Patch("/api/agents/"+c.ada.ID, M{"fallback": []M{{"agent": bo.ID}}}).OK()
		issue, p := c.ada.Start("Climb", nil)
		p.Exit(outOfQuota)
		p = bo.Next()
		c.Post("/api/agents/"+c.ada.ID+"/pause", nil).OK()
		c.AwaitRun(p.RunID).Has(M{"status": "cancelled"})
		c.Post("/api/agents/"+c.ada.ID+"/resume", nil).OK()
		c.ada.Next().Exit(outOfQuota)
		bo.Next()
		c.Post("/api/agents/"+bo.ID+"/terminate", nil).OK()
		c.ada.Next().Exit(outOfCredit)
		c.settles(issue, "blocked", "failed", "cancelled", "failed", "cancelled", "failed")
		c.mentions(c.inbox("blocked").Text("0.detail"), "credit")
	})
}

func TestOnlyTheOperatorNamesAFallbackAgentAndADeletedOneIsForgotten(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		ada, bo := "/api/agents/"+c.ada.ID, c.acme.Agent("Bo", nil).ID()
		user := c.Post(c.acme.Path+"/users", M{"name": "Olga", "role": "owner"}).Created()
		owner := c.As(c.Post(c.acme.Path+"/tokens", M{"name": "laptop", "userId": user.ID()}).Created().Text("token"))
		owner.Patch(ada, M{"fallback": []M{{"agent": bo}}}).Want(403)
		c.Patch(ada, M{"fallback": []M{{"agent": bo}}}).OK()
		owner.Patch(ada, M{"fallback": []M{{"model": "small"}, {"agent": bo}}, "effort": "max"}).OK()
		for _, list := range [][]M{{{}}, {{"model": "a", "agent": bo}}, {{"agent": c.ada.ID}}, {{"model": "a"}, {"model": " a"}}} {
			c.Patch(ada, M{"fallback": list}).Want(400)
		}
		c.Patch(ada, M{"fallback": []M{{"agent": c.Company("Other").Agent("Cy", nil).ID()}}}).Want(404)
		c.Patch(ada, M{"effort": "some"}).Want(400)
		c.Delete("/api/agents/" + bo).OK()
		c.Patch(ada, M{"effort": ""}).OK().Has(M{"fallback": []M{{"model": "small"}}, "effort": ""})
		c.Tamper(`UPDATE agents SET settings = '{"provider":"codex"}'`)
		c.Get(ada).OK().Has(M{"repositoryConfig": true, "fallback": []M{}})
	})
}

func TestATeamFileNamesFallbacksThatDoNotExistYet(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		files := sourceFiles{"belay.yaml": acmeHeader + `agents:
  - {name: Bo, effort: high, repositoryConfig: false, fallback: [{agent: cy}, {model: small}]}
  - {name: Cy, fallback: [{agent: Bo}]}
`}
		c.mentions(c.apply(files).OK().String(), "high", "small")
		agents := c.acme.List("agents")
		agents.Has(M{"1.effort": "high", "1.repositoryConfig": false, "1.fallback.0.agent": agents.Text("2.id")})
		c.wantPlan(c.apply(files))
		c.mentions(c.Get(c.acme.Path+"/export").OK().String(), "agent: Cy", "effort: high", "repositoryConfig: false")
	})
}

func TestAReplayHasTheOriginalsEffortAndADiffShowsAnother(t *testing.T) {
	eachRefusing(t, func(_ *testing.T, c fixture) {
		c.Patch("/api/agents/"+c.ada.ID, M{"effort": "high", "repositoryConfig": false}).OK()
		issue, first := c.ada.Start("Climb", nil)
		first.Exit(0)
		c.settles(issue, "done", "succeeded").Has(M{"0.effort": "high"})
		c.Patch("/api/agents/"+c.ada.ID, M{"effort": "low", "repositoryConfig": true}).OK()
		c.Post("/api/runs/"+first.RunID+"/replays", M{}).Created()
		trial := c.ada.Next()
		c.mentions(trial.Prompt, "effort=high noRepositoryConfig=true")
		_, second := c.ada.Start("Climb", nil)
		c.mentions(c.Get(route.CompareRuns.At(first.RunID, second.RunID).URL()).OK().At("settings").String(),
			`{"from":"high","name":"effort","to":"low"}`)
	})
}
