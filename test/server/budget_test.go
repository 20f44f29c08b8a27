package server_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/testenv/servertest"
	"github.com/belay/belay/internal/wire"
)

func TestABudgetWarnsOnceStopsItsRunsAndLetsThemGoOnWhenRaised(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		budget := c.budget(M{"name": "Rope", "agentId": c.ada.ID, "limitTokens": 1000})
		first, spender := c.ada.Start("First", nil)
		second, _ := c.ada.Start("Second", nil)
		outside, bo := c.acme.PuppetAgent("Bo", nil).Start("Outside", nil)
		spender.Call("report_progress", M{"body": "Halfway up."}).OK()
		c.uses(bo, M{"inputTokens": 5000})
		c.uses(spender, M{"inputTokens": 799})
		c.inbox()
		c.uses(spender, M{"inputTokens": 799, "outputTokens": 1})
		c.Post("/api/notices/"+c.inbox("budget_warning").Text("0.id")+"/dismiss", nil).OK()
		c.uses(spender, M{"inputTokens": 998, "outputTokens": 1}).Has(M{"status": "running"})
		c.inbox()

		c.uses(spender, M{"inputTokens": 999, "outputTokens": 1})
		c.mentions(c.held(first, budget, "cancelled").Text("0.reason"), `"Rope" is used up`, "1000 of 1000 tokens")
		c.held(second, budget, "cancelled")
		c.comment(first, "Hurry.")
		c.held(first, budget, "cancelled")
		c.mentions(c.inbox("budget_stop").Text("0.command"), "belay budget edit", "--tokens")
		c.acme.List("activity?entityType=budget").Pluck("action").Are("budget.exhausted", "budget.warned", "budget.created")
		bo.Exit(0)
		c.settles(outside, "done", "succeeded")

		c.Patch("/api/issues/"+second.ID(), M{"status": "cancelled"}).OK()
		c.AwaitIssue(second.ID()).Lacks("heldByBudgetId")
		c.Restart()
		c.Patch(budget, M{"limitTokens": 5000}).OK().Has(M{"status": "ok", "spent.tokens": 1000, "spent.runs": 2})
		next := c.ada.Next()
		c.mentions(next.Prompt, "is used up", "Do not repeat them", "report_progress", "Hurry.")
		next.Exit(0)
		c.settles(first, "done", "cancelled", "succeeded").Has(M{"1.previousRunId": spender.RunID, "1.wakeReason": "budget_released"})
		c.settles(second, "cancelled", "cancelled")
		c.inbox()
	})
}

func TestATokenBudgetStopsAnUnpricedModel(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		money, tokens := c.budget(M{"limitCostMicros": 1}), c.budget(M{"limitTokens": 300})
		runs := c.held(c.assignToCodex(scripted.Start(c.t, scripted.Forever(scripted.CallTool("list_agents", "{}")))), tokens, "cancelled")
		used := runs.Int("0.usage.inputTokens") + runs.Int("0.usage.outputTokens")
		runs.Has(M{"0.costMicros": nil, "0.unpricedTokens": used})
		c.mentions(runs.Text("0.reason"), "of 300 tokens")
		c.Get(tokens).OK().Has(M{"status": "exhausted", "spent.tokens": used})
		c.Get(money).OK().Has(M{"status": "ok", "spent.costMicros": nil, "spent.unpricedTokens": used})
	})
}

func TestAProjectsMoneyBudgetCountsWhatWasSpentBeforeIt(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		site := c.acme.Project("Site", nil).ID()
		inside, p := c.ada.Start("Inside", M{"projectId": site})
		outside, other := c.ada.Start("Outside", nil)
		c.uses(p, M{"inputTokens": 10, "reportedCostMicros": 1_500_000})
		budget := c.budget(M{"scope": "project", "projectId": site, "limitCostMicros": 1_250_000, "period": "total"})
		c.mentions(c.held(inside, budget, "cancelled").Text("0.reason"), "$1.50 of $1.25")
		other.Exit(0)
		c.settles(outside, "done", "succeeded")
		c.wantWork(false)

		c.Patch("/api/issues/"+inside.ID(), M{"projectId": nil}).OK()
		c.ada.Next().Exit(0)
		c.settles(inside, "done", "cancelled", "succeeded")
		c.Delete("/api/issues/" + inside.ID()).OK()
		c.Patch(budget, M{"name": "Site"}).OK().Has(M{"status": "exhausted", "spent.costMicros": 1_500_000})
		c.Delete("/api/projects/" + site).OK()
		c.inbox()
	})
}

func TestARunThatHasReportedMayFinishButNotSpendOn(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		budget := c.budget(M{"limitTokens": 100})
		brief, p := c.ada.Start("Brief", nil)
		wordy, q := c.ada.Start("Wordy", nil)
		for _, agent := range []*servertest.Puppet{p, q} {
			agent.Call("finish_task", M{"disposition": "done", "summary": "Done."}).OK()
		}
		c.uses(p, M{"inputTokens": 100})
		c.uses(q, M{"inputTokens": 1})
		c.held(wordy, budget, "cancelled")
		p.Exit(0)
		c.settles(brief, "done", "succeeded")
	})
}

func TestConcurrentAdmissionsNeverPassALimitOnRuns(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		budget, quick := c.budget(M{"limitRuns": 5, "period": "total"}), c.acme.Agent("Quick", M{"command": []string{"true"}})
		ids := make([]string, 16)
		var callers sync.WaitGroup
		for i := range ids {
			callers.Go(func() { ids[i] = c.Post(c.acme.Path+"/issues", M{"title": "Work", "assigneeAgentId": quick.ID()}).ID() })
		}
		callers.Wait()
		wantDone := func(want int) {
			t.Helper()
			for _, id := range ids {
				c.AwaitIssue(id)
			}
			if runs, done := len(c.acme.List("runs").Items()), len(c.acme.List("issues?status=done").Items()); runs != want || done != want {
				t.Errorf("%d runs and %d issues done, want %d", runs, done, want)
			}
		}
		wantDone(5)
		c.Patch(budget, M{"limitRuns": 8}).OK()
		wantDone(8)
		c.inbox("budget_stop")
		c.Delete(budget).OK()
		wantDone(16)
		c.inbox()
	})
}

func TestAHeldRetryGoesOnWhenThePeriodTurnsAndIsStillTheLast(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		budget := c.budget(M{"limitRuns": 1, "period": "day"})
		issue, p := c.ada.Start("Work", nil)
		p.Exit(3)
		c.held(issue, budget, "failed")
		yesterdays := c.inbox("budget_stop").Text("0.id")
		c.wantWork(true)

		c.aDayPasses()
		c.ada.Next().Exit(3)
		c.settles(issue, "blocked", "failed", "failed").Has(M{"1.wakeReason": "retry", "1.previousRunId": p.RunID})
		c.inbox("budget_stop", "blocked")
		c.Get("/api/notices/"+yesterdays).Refused(404, "not_found")
		c.Get(budget).OK().Has(M{"spent.runs": 1})
	})
}

func TestQueuedRunsAndQuotaSuccessorsAreHeldAndKeepTheirPlace(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		reset := time.Now().Add(3 * time.Hour).UTC().Truncate(time.Second)
		r := c.connectRunner("runner", time.Hour, wire.Hello{MaxRuns: 1})
		refuse := func(lease wire.Lease, tokens int64) {
			r.acknowledged(wire.Message{Events: &wire.Events{Lease: lease, Events: []wire.Event{
				{Seq: 1, Kind: wire.EventUsage, Usage: &wire.Usage{InputTokens: tokens}},
				{Seq: 2, Kind: wire.EventEnd, Result: &wire.Result{Ending: wire.Failed, Quota: &wire.Quota{ResetAt: reset}}},
			}}}, 2)
		}
		budget := c.budget(M{"limitTokens": 100})
		early := c.ada.Assign("Refused early", nil)
		refuse((<-r.starts).Lease, 1)
		late := c.ada.Assign("Refused late", nil)
		lease := (<-r.starts).Lease
		queued := c.ada.Assign("Queued", nil)
		c.Await("the queued run", func() bool { return len(c.runs(queued).Items()) > 0 })
		refuse(lease, 99)
		c.held(early, budget, "failed", "cancelled")
		c.held(late, budget, "failed")
		c.held(queued, budget, "cancelled").Has(M{"0.startedAt": nil})

		c.Patch(budget, M{"limitTokens": nil, "limitRuns": 100}).OK()
		r.finish((<-r.starts).Lease)
		c.settles(queued, "done", "cancelled", "succeeded")
		c.Await("both successors", func() bool { return len(c.acme.List("runs?status=queued").Items()) == 2 })
		c.acme.List("runs?status=queued").Has(M{"0.notBefore": reset, "0.wakeReason": "quota", "1.notBefore": reset, "1.wakeReason": "quota"})
	}, withoutLocalRunner)
}

func TestANewLimitOnRunsStopsOnlyThoseBeyondIt(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		first, p := c.ada.Start("First", nil)
		second, _ := c.ada.Start("Second", nil)
		budget := c.budget(M{"limitRuns": 1})
		c.held(second, budget, "cancelled")
		c.Patch(budget, M{"name": "One"}).OK()
		p.Exit(0)
		c.settles(first, "done", "succeeded")
	})
}

func TestMoreHeldWakesThanABatchHoldUpNoOtherCompany(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		c.budget(M{"limitRuns": 0})
		c.write(func(ctx context.Context, tx *store.Tx) (err error) {
			for i := 0; i < 260 && err == nil; i++ {
				draft := issue.Draft{Title: fmt.Sprint("Work ", i)}
				draft.AssigneeAgentID = jsonx.SetTo(c.ada.ID)
				_, err = issue.Insert(ctx, tx, control.System, c.acme.ID, draft)
			}
			return err
		})
		c.Company("Other").PuppetAgent("Bo", nil).Start("Free", nil)
		c.Await("the dispatcher to have nothing left", func() bool {
			ready, err := c.Store.ListReadyWakes(t.Context(), 1)
			return err == nil && len(ready) == 0
		})
		c.acme.List("runs").Are()
	})
}

func TestABudgetWithNoLimitOrTwoScopesIsRefused(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		for _, draft := range []M{
			{},
			{"limitRuns": nil},
			{"limitRuns": -1},
			{"limitCostMicros": 1.5},
			{"limitTokens": 1e16},
			{"limitRuns": 1, "period": "year"},
			{"limitRuns": 1, "scope": "agent"},
			{"limitRuns": 1, "agentId": c.ada.ID, "projectId": c.acme.Project("Site", nil).ID()},
		} {
			c.Post(c.acme.Path+"/budgets", draft).Refused(400, "invalid")
		}
		c.Patch(c.budget(M{"limitRuns": 1}), M{"limitRuns": nil}).Refused(400, "invalid")
		c.acme.List("budgets").Has(M{"0.name": "company month", "0.limitRuns": 1, "0.limitTokens": nil}).Lacks("1")
	})
}
