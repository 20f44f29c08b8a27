package server_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// allow sets figures of the company's allowance.
func (c fixture) allow(figures M) {
	c.t.Helper()
	c.Patch(c.acme.Path, M{"allowance": figures}).OK()
}

// allowanceOf returns the present state of the allowance that an issue was created with.
func (c fixture) allowanceOf(issue servertest.JSON) servertest.JSON {
	c.t.Helper()
	return c.Get("/api/allowances/" + issue.Text("allowance.id")).OK().JSON
}

func grantPath(task servertest.JSON) string {
	return "/api/allowances/" + task.Text("allowance.id") + "/grant"
}

// heldFor waits until no run is working on an issue, and checks that the task's allowance is what holds it back.
func (c fixture) heldFor(task servertest.JSON, issueID string) {
	c.t.Helper()
	c.AwaitIssue(issueID).Has(M{"heldByAllowanceId": task.Text("allowance.id")})
}

// atRest waits until no run is live and no wake can be admitted, and checks how many runs the company has had.
func (c fixture) atRest(runs int) {
	c.t.Helper()
	c.Await("the end of all work", func() bool {
		work, err := c.Store.AnyWork(c.t.Context())
		c.must(err)
		return !work
	})
	if had := len(c.acme.List("runs?limit=500").Items()); had != runs {
		c.t.Fatalf("there were %d runs, want %d", had, runs)
	}
}

func TestRunsThatEachMakeTwoSubTasksStopAtTheDefaultAllowance(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(_ *testing.T, c fixture) {
		task := c.ada.Assign("Multiply", nil)
		for range 30 {
			p := c.ada.Next()
			p.Call("create_task", M{"title": "Left"}).OK()
			p.Call("create_task", M{"title": "Right"}).OK()
			p.Exit(0)
		}
		c.atRest(30)
		c.inbox("allowance_stop").Has(M{"0.issueId": task.ID(), "0.title": "ACME-1 has used up its allowance: Multiply"})
		c.allowanceOf(task).Has(M{
			"spent.runs": 30, "limitRuns": 30, "limitCostMicros": 50_000_000, "limitUnpricedTokens": 100_000_000, "holdsWork": true,
		})
	})
}

func TestConcurrentAdmissionsAndGrantsNeverPassAnAllowance(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(t *testing.T, c fixture) {
		c.allow(M{"limitRuns": 3})
		bo := c.acme.Agent("Bo", M{"command": []string{"true"}}).ID()
		c.Post("/api/agents/"+bo+"/pause", nil).OK()
		task, p := c.ada.Start("Whole", nil)
		for i := range 12 {
			p.Call("create_task", M{"title": fmt.Sprint("Part ", i), "assigneeActorId": bo}).OK()
		}
		p.Exit(0)
		c.Post("/api/agents/"+bo+"/resume", nil).OK()
		c.atRest(3)
		c.mentions(c.inbox("allowance_stop").Text("0.command"), "belay allowance grant "+task.Text("allowance.id")+" --number 1")

		var clicks sync.WaitGroup
		var granted atomic.Int64
		for range 4 {
			clicks.Go(func() {
				if c.Post(grantPath(task), M{"number": 1}).Status == http.StatusOK {
					granted.Add(1)
				}
			})
		}
		clicks.Wait()
		if granted.Load() != 1 {
			t.Errorf("%d of the same grant took effect", granted.Load())
		}
		c.atRest(6)
		c.Post(grantPath(task), M{"number": 1}).Refused(409, "conflict")
		c.Post(grantPath(task), M{"number": 3}).Refused(409, "conflict")
		c.mentions(c.inbox("allowance_stop").Text("0.command"), "--number 2")
		c.allowanceOf(task).Has(M{"grants": 1, "limitRuns": 6, "spent.runs": 6, "exhausted": true})
	})
}

func TestNoWorkThatARunCausesEscapesItsAllowance(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.allow(M{"limitRuns": 1})
		bo := c.acme.Agent("Bo", M{"command": []string{"true"}}).ID()
		key := c.As(c.Post("/api/agents/"+c.ada.ID+"/keys", nil).Created().Text("token"))
		task, p := c.ada.Start("Whole", nil)
		other := c.acme.Issue("A person's other task", nil)
		personsPart := c.acme.Issue("A person's sub-issue", M{"parentId": task.ID()})

		subTask := p.Call("create_task", M{"title": "Part", "assigneeActorId": bo}).OK().Text("task.id")
		detached := p.Call("create_task", M{"title": "Detached", "assigneeActorId": bo}).OK().Text("task.id")
		c.Patch("/api/issues/"+detached, M{"parentId": nil}).OK()
		parentless := p.API.Post(c.acme.Path+"/issues", M{"title": "No parent", "assigneeAgentId": bo}).Created().ID()
		byKey := key.Post(c.acme.Path+"/issues", M{"title": "By the key", "assigneeAgentId": bo}).Created().ID()
		p.API.Post("/api/issues/"+other.ID()+"/comments", M{"body": "@Bo, have a look."}).Created()
		p.Call("reassign_task", M{"taskId": personsPart.ID(), "assigneeActorId": bo}).OK()
		p.Call("reassign_task", M{"assigneeActorId": bo}).OK()
		p.API.Post(grantPath(task), nil).Refused(403, "lifecycle_restricted")
		key.Post(grantPath(task), nil).Refused(403, "lifecycle_restricted")
		p.API.Patch(c.acme.Path, M{"allowance": M{"limitRuns": nil}}).Refused(403, "admin_restricted")
		p.API.Get("/api/allowances/" + task.Text("allowance.id")).OK()
		p.API.Get("/api/allowances/"+other.Text("allowance.id")).Refused(404, "not_found")
		p.Exit(0)

		c.atRest(1)
		for _, id := range []string{subTask, detached, parentless, byKey, other.ID(), personsPart.ID(), task.ID()} {
			c.heldFor(task, id)
		}
		c.inbox("allowance_stop")

		// What a person asks for on their other task is that task's to pay, and a key that no run holds starts a task of its own.
		c.comment(other, "@Bo, I ask too.")
		key.Post(c.acme.Path+"/issues", M{"title": "From outside", "assigneeAgentId": bo}).Created()
		c.atRest(3)
		c.allowanceOf(other).Has(M{"spent.runs": 1})
		c.allowanceOf(task).Has(M{"spent.runs": 1})
	})
}

func TestWorkOnAnotherTaskStaysWithTheAllowanceThatCausedIt(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.allow(M{"limitRuns": 3})
		bo, cy := c.acme.PuppetAgent("Bo", nil), c.acme.Agent("Cy", M{"command": []string{"true"}}).ID()
		other, p := bo.Start("Other", nil)
		p.Call("finish_task", M{"disposition": "needs_review", "summary": "Look."}).OK()
		p.Exit(0)
		c.AwaitIssue(other.ID())

		task, p := c.ada.Start("Whole", nil)
		waiting := c.acme.Issue("Waits for it", M{"assigneeAgentId": cy, "blockedByIssueIds": []string{task.ID()}})
		p.API.Post("/api/issues/"+other.ID()+"/comments", M{"body": "@Bo, split this."}).Created()
		woken := bo.Next()
		part := woken.Call("create_task", M{"title": "Part", "assigneeActorId": "Ada"}).OK().Text("task.id")
		woken.Exit(0)
		c.AwaitIssue(other.ID()).Has(M{"status": "blocked"})
		c.ada.Next().Exit(0)
		c.AwaitIssue(part).Has(M{"status": "done", "allowance.issueId": task.ID()})
		c.heldFor(task, other.ID())

		// A task that only waited for this one pays for itself.
		p.Exit(0)
		c.atRest(5)
		c.Get("/api/issues/" + waiting.ID()).OK().Has(M{"status": "done", "allowance.spent.runs": 1})
		c.allowanceOf(other).Has(M{"spent.runs": 1})
	})
}

func TestARetryWaitsForAGrantAndATaskThatEndsAtItsLimitNeedsNone(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.allow(M{"limitRuns": 1})
		task, failing := c.ada.Start("Work", nil)
		failing.Exit(1)
		c.heldFor(task, task.ID())
		c.comment(task, "A comment grants nothing.")
		c.heldFor(task, task.ID())
		newPerson(c.Server, c.acme, "viewer").Post(grantPath(task), nil).Refused(403, "forbidden")
		c.Restart()
		newPerson(c.Server, c.acme, "member").Post(grantPath(task), nil).OK()
		c.ada.Next().Exit(0)
		c.settles(task, "done", "failed", "succeeded").Has(M{"1.wakeReason": "retry", "1.previousRunId": failing.RunID})
		c.allowanceOf(task).Has(M{"exhausted": true, "holdsWork": false})
		c.inbox()
		c.acme.List("activity?entityType=allowance").Pluck("action").Are("allowance.exhausted", "allowance.granted", "allowance.exhausted")
	})
}

func TestSpendingTheCostStopsATasksRunsAndAGrantResumesThem(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		bo := c.acme.PuppetAgent("Bo", nil)
		far := c.acme.Agent("Far", M{"command": []string{"true"}, "runnerLabels": M{"site": "elsewhere"}}).ID()
		task, lead := c.ada.Start("Whole", nil)
		_, outside := c.ada.Start("Another task", nil)
		part := lead.Call("create_task", M{"title": "Part", "assigneeActorId": "Bo"}).OK().At("task")
		queued := lead.Call("create_task", M{"title": "Queued", "assigneeActorId": far}).OK().At("task")
		c.waitingFor(queued)
		helper := bo.Next()
		c.Post(grantPath(task), nil).Refused(409, "conflict")
		c.uses(helper, M{"inputTokens": 200_000_000, "reportedCostMicros": 49_999_999}).Has(M{"status": "running"})

		c.uses(lead, M{"inputTokens": 10, "reportedCostMicros": 70_000_001})
		for _, id := range []string{lead.RunID, helper.RunID} {
			// The usage is stored, so the requests to stop must be too.
			run, err := c.Store.GetRun(c.t.Context(), id)
			c.must(err)
			c.mentions(run.StopReason, "the allowance of ACME-1 is used up", "$120.00 of $50.00")
		}
		for _, id := range []string{task.ID(), part.ID(), queued.ID()} {
			c.heldFor(task, id)
		}
		c.inbox("allowance_stop")
		c.Get("/api/runs/" + outside.RunID).OK().Has(M{"status": "running"})

		c.Post(grantPath(task), nil).OK().Has(M{"limitCostMicros": 170_000_000, "spent.runs": 2, "limitRuns": 32, "exhausted": false})
		c.Post(grantPath(task), nil).Refused(409, "conflict")
		c.inbox()
		c.Get("/api/runs/" + bo.Next().RunID).OK().Has(M{"previousRunId": helper.RunID})
		c.mentions(c.ada.Next().Prompt, "is used up", "create_task")
	})
}

func TestOnlyUnpricedTokensCountAndNewFiguresApplyAtOnce(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.allow(M{"limitUnpricedTokens": 100})
		task, p := c.ada.Start("Work", nil)
		c.uses(p, M{"model": "gpt-5", "inputTokens": 5000})
		c.uses(p, M{"model": "unknown", "inputTokens": 5099})
		c.allowanceOf(task).Has(M{"exhausted": false})
		c.uses(p, M{"model": "unknown", "inputTokens": 5100})
		c.heldFor(task, task.ID())
		c.mentions(c.inbox("allowance_stop").Text("0.detail"), "100 of 100 unpriced tokens")

		c.allow(M{"limitUnpricedTokens": nil})
		c.inbox()
		next := c.ada.Next()
		c.allow(M{"limitCostMicros": 1})
		c.AwaitRun(next.RunID).Has(M{"status": "cancelled"})
		c.heldFor(task, task.ID())
		c.Get(c.acme.Path).OK().At("allowance").Is(M{"limitRuns": 30, "limitCostMicros": 1, "limitUnpricedTokens": nil})
		c.Patch(c.acme.Path, M{"allowance": M{"limitRuns": 0}}).Refused(400, "invalid")
		newPerson(c.Server, c.acme, "member").Patch(c.acme.Path, M{"allowance": M{"limitRuns": 99}}).Refused(403, "forbidden")
		c.Get(c.Company("Other").Path).OK().Has(M{"allowance.limitCostMicros": 50_000_000})
	})
}

func TestAnAllowancesNoticeOutlivesItsTaskAndLeavesWithTheLastHeldWork(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.allow(M{"limitRuns": 1})
		task, p := c.ada.Start("Whole", nil)
		part := p.Call("create_task", M{"title": "Part"}).OK().Text("task.id")
		p.Exit(0)
		c.atRest(1)
		c.Delete("/api/issues/" + task.ID()).OK()
		c.heldFor(task, part)
		c.inbox("allowance_stop").Has(M{"0.issueId": part})
		c.Patch("/api/issues/"+part, M{"status": "cancelled"}).OK()
		c.Await("an empty inbox", func() bool { return len(c.acme.List("inbox").Items()) == 0 })
	})
}

func TestEachFiringOfARoutineHasItsOwnAllowance(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.allow(M{"limitRuns": 1})
		path := addRoutine(c.Server, c.acme, M{"assigneeAgentId": c.ada.ID, "concurrencyPolicy": "coalesce_if_active"})
		trigger := c.Post(path+"/triggers", M{"kind": "webhook"}).Created()
		for i, firing := range [][2]string{{"issue_created", "needs_review"}, {"coalesced", "done"}, {"issue_created", "done"}} {
			body := fmt.Sprint("build ", i)
			signedAt(c.Server, trigger.Text("secret"), time.Now(), body).Post(trigger.Text("webhookPath"), body).Want(202).
				Has(M{"outcome": firing[0]})
			p := c.ada.Next()
			p.Call("finish_task", M{"disposition": firing[1], "summary": "Looked."}).OK()
			p.Exit(0)
			c.atRest(i + 1)
		}
	})
}

func TestTheTeamFileSetsAndExportsTheAllowance(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(_ *testing.T, c fixture) {
		file := func(company string) sourceFiles {
			return sourceFiles{"belay.yaml": "version: 1\ncompany: " + company + "\n"}
		}
		c.allow(M{"limitCostMicros": 7})
		c.wantPlan(c.apply(file("{name: Acme}")))
		own := file("{name: Acme, allowance: {limitRuns: 5, limitUnpricedTokens: null}}")
		c.wantPlan(c.apply(own), "update company Acme: allowance.limitRuns allowance.limitCostMicros allowance.limitUnpricedTokens")
		c.wantPlan(c.apply(own))
		c.wantPlan(c.apply(file("{name: Acme, allowance: {limitRuns: 5, limitCostMicros: , limitUnpricedTokens: null}}")))
		want := M{"limitRuns": 5, "limitCostMicros": 50_000_000, "limitUnpricedTokens": nil}
		c.Get(c.acme.Path).OK().At("allowance").Is(want)

		files := c.acme.List("export").At("files")
		elsewhere := c.emptyHome()
		elsewhere.Post("/api/apply", M{"files": files.Value}).OK()
		elsewhere.Get("/api/companies").OK().At("0.allowance").Is(want)
	})
}
