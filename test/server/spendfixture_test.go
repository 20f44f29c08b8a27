package server_test

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/testenv/servertest"
)

// uses makes the agent report these usage totals, and returns the run once the server has stored them.
func (c fixture) uses(p *servertest.Puppet, totals M) (run servertest.JSON) {
	c.t.Helper()
	readings := func() int {
		events := c.Get("/api/runs/" + p.RunID + "/events").OK().Items()
		return len(slices.DeleteFunc(events, func(event servertest.JSON) bool { return event.Text("kind") != "usage" }))
	}
	before := readings()
	p.Tools.Post("/usage", totals).Want(204)
	c.Await("the usage", func() bool { return readings() > before })
	return c.Get("/api/runs/" + p.RunID).OK().JSON
}

// budget creates a budget, and returns its path.
func (c fixture) budget(fields M) string {
	c.t.Helper()
	return "/api/budgets/" + c.Post(c.acme.Path+"/budgets", fields).Created().ID()
}

// held waits until no run is working on the issue, and checks that the budget is what holds it back.
func (c fixture) held(issue servertest.JSON, budget string, runStatuses ...any) servertest.JSON {
	c.t.Helper()
	c.AwaitIssue(issue.ID()).Has(M{"heldByBudgetId": c.Get(budget).OK().ID()})
	runs := c.runs(issue)
	runs.Pluck("status").Are(runStatuses...)
	return runs
}

// inbox checks that the inbox has notices of exactly these kinds, and returns them.
func (c fixture) inbox(kinds ...any) servertest.JSON {
	c.t.Helper()
	notices := c.acme.List("inbox")
	notices.Pluck("kind").Are(kinds...)
	return notices
}

func (c fixture) write(change func(context.Context, *store.Tx) error) {
	c.t.Helper()
	if err := c.Store.Write(c.t.Context(), c.acme.ID, change); err != nil {
		c.t.Fatal(err)
	}
}

// aDayPasses moves the company's runs in the ledger, and the periods of its budgets, back by a day.
func (c fixture) aDayPasses() {
	c.t.Helper()
	day := (24 * time.Hour).Milliseconds()
	c.write(func(ctx context.Context, tx *store.Tx) error {
		lines, err := tx.SumSpend(ctx, db.SumSpendParams{
			CompanyID: c.acme.ID, Until: tx.Now + 1, ByDay: true, ByAgent: true, ByProject: true, ByModel: true,
		})
		for i := 0; i < len(lines) && err == nil; i++ {
			l := lines[i]
			err = spend.AddToLedger(ctx, tx, spend.Scope{CompanyID: c.acme.ID, AgentID: l.AgentID, ProjectID: l.ProjectID},
				spend.Entry{
					Day: l.Day, Model: l.Model, Amount: spend.Amount{Runs: -l.Runs},
				}, spend.Entry{Day: l.Day - day, Model: l.Model, Amount: spend.Amount{Runs: l.Runs}})
		}
		if err != nil {
			return err
		}
		budgets, err := tx.ListBudgets(ctx, db.ListBudgetsParams{CompanyID: c.acme.ID, Max: 100})
		for i := 0; i < len(budgets) && err == nil; i++ {
			budgets[i].PeriodStart, budgets[i].PeriodEnd = budgets[i].PeriodStart-day, budgets[i].PeriodEnd-day
			err = tx.SaveBudget(ctx, db.SaveBudgetParams(budgets[i]))
		}
		return err
	})
}

func (c fixture) wantWork(want bool) {
	c.t.Helper()
	if work, err := c.Store.AnyWork(c.t.Context()); err != nil || work != want {
		c.t.Errorf("a background server would stay: %t (%v), want %t", work, err, want)
	}
}
