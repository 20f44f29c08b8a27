package budget

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

const warnAtPercent = 80

// tally is a budget with its running sum.
type tally struct {
	db.Budget
	spent spend.Amount
}

func tallyOf(row db.Budget) (*tally, error) {
	spent, err := jsonx.Decode[spend.Amount](row.Spent)
	return &tally{row, spent}, err
}

func (t *tally) scope() string {
	switch {
	case t.AgentID != nil:
		return "agent"
	case t.ProjectID != nil:
		return "project"
	}
	return "company"
}

func (t *tally) subject() audit.Subject {
	return audit.Subject{CompanyID: t.CompanyID, Type: "budget", ID: t.ID}
}

func (t *tally) periodEnded(now int64) bool { return t.PeriodEnd > 0 && t.PeriodEnd <= now }

// overspent reports whether the token or cost limit is reached, so that live runs must stop. The limit on runs only blocks
// new ones.
func (t *tally) overspent() bool { return t.spendReached(100) }

func (t *tally) spendReached(percent int64) bool {
	return reached(t.LimitTokens, t.spent.Tokens(), percent) || reached(t.LimitCostMicros, t.spent.Micros, percent)
}

func (t *tally) currentStatus() enum.BudgetStatus {
	switch {
	case t.overspent() || reached(t.LimitRuns, t.spent.Runs, 100):
		return enum.BudgetExhausted
	case t.spendReached(warnAtPercent) || reached(t.LimitRuns, t.spent.Runs, warnAtPercent):
		return enum.BudgetWarning
	}
	return enum.BudgetOK
}

// recount recomputes the current period's total from the ledger. If a new period has begun, it first clears the old one's
// status and notices.
func (t *tally) recount(ctx context.Context, tx *store.Tx) (err error) {
	if start, end := bounds(t.Period, tx.Now); start != t.PeriodStart || end != t.PeriodEnd {
		t.PeriodStart, t.PeriodEnd = start, end
		if err := t.reset(ctx, tx); err != nil {
			return err
		}
	}
	scope := spend.Scope{CompanyID: t.CompanyID, AgentID: ptr.Value(t.AgentID), ProjectID: ptr.Value(t.ProjectID)}
	t.spent, err = spend.Since(ctx, tx.Queries, scope, t.PeriodStart)
	return err
}

// reset sets the status to ok, clears the budget's notices, and releases the wakes that it was blocking.
func (t *tally) reset(ctx context.Context, tx *store.Tx) error {
	if t.Status == enum.BudgetOK {
		return nil
	}
	t.Status = enum.BudgetOK
	tx.Notify(store.TopicWakes)
	if err := tx.ReleaseBudgetWakes(ctx, &t.ID); err != nil {
		return err
	}
	return notice.Clear(ctx, tx, t.ID, notice.BudgetWarning, notice.BudgetStop)
}

// save stores the total, and raises a notice if the status has changed to warning or exhausted.
func (t *tally) save(ctx context.Context, tx *store.Tx) error {
	status := t.currentStatus()
	changed := status != t.Status
	if changed {
		if err := t.reset(ctx, tx); err != nil {
			return err
		}
	}
	t.Status, t.Spent = status, jsonx.Encode(t.spent)
	if err := tx.SaveBudget(ctx, db.SaveBudgetParams(t.Budget)); err != nil || !changed || status == enum.BudgetOK {
		return err
	}
	return t.raiseNotice(ctx, tx)
}

func (t *tally) raiseNotice(ctx context.Context, tx *store.Tx) error {
	b := t.view()
	flag := "--runs N"
	if reached(t.LimitCostMicros, t.spent.Micros, warnAtPercent) {
		flag = "--cost DOLLARS"
	} else if t.spendReached(warnAtPercent) {
		flag = "--tokens N"
	}
	verb, n := "warned", notice.Draft{
		CompanyID: t.CompanyID, Kind: notice.BudgetWarning, SubjectID: t.ID, BudgetID: t.ID, Command: "belay budget edit " + t.ID + " " + flag,
		Title: fmt.Sprintf("The budget %q is %d%% spent", t.Name, warnAtPercent), Detail: "Spent: " + b.InWords() + ".",
	}
	if t.Status == enum.BudgetExhausted {
		verb, n.Kind, n.Title = "exhausted", notice.BudgetStop, fmt.Sprintf("The budget %q is used up", t.Name)
		n.Detail += " Work that it holds goes on " + b.Remedy() + "."
	}
	if err := notice.Raise(ctx, tx, n); err != nil {
		return err
	}
	return audit.Record(ctx, tx, control.System, t.subject(), verb, audit.Named{Name: t.Name})
}
