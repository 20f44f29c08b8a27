package budget

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// FindExhausted returns the id of an exhausted budget that covers the scope, or nil if a run may start.
func FindExhausted(ctx context.Context, tx *store.Tx, scope spend.Scope) (*string, error) {
	budgets, err := covering(ctx, tx, scope)
	if err != nil {
		return nil, err
	}
	for _, t := range budgets {
		if err := t.rollOver(ctx, tx); err != nil {
			return nil, err
		}
		if t.Status == enum.BudgetExhausted {
			return &t.ID, nil
		}
	}
	return nil, nil
}

// Hold holds a wake back if its allowance or a budget that covers the scope is exhausted, and reports whether it did. The
// allowance comes first, so that a person is asked at once and not only when the budget's period has turned.
func Hold(ctx context.Context, tx *store.Tx, w db.Wake, scope spend.Scope) (held bool, err error) {
	if held, err := holdForAllowance(ctx, tx, w); held || err != nil {
		return held, err
	}
	holder, err := FindExhausted(ctx, tx, scope)
	if holder == nil || err != nil {
		return false, err
	}
	return true, tx.HoldWake(ctx, w.IssueID, w.AgentID, holder)
}

// HasRoom reports whether an allowance and the budgets that cover the scope all let another run start.
func HasRoom(ctx context.Context, tx *store.Tx, allowanceID string, scope spend.Scope) (bool, error) {
	allowance, err := loadAllowance(ctx, tx.Queries, allowanceID)
	if err != nil || allowance.exhausted() {
		return false, err
	}
	holder, err := FindExhausted(ctx, tx, scope)
	return holder == nil, err
}

// Charge adds a run's new ledger entries to its allowance and to the budgets that cover it, and stops the live runs of any
// that is overspent. ending means that the run ends in this transaction, so it need not be stopped.
func Charge(ctx context.Context, tx *store.Tx, run db.Run, charge spend.Charge, ending bool) error {
	budgets, err := covering(ctx, tx, charge.Scope)
	if err != nil {
		return err
	}
	var over overspent
	var wasOver bool
	for _, t := range budgets {
		before := t.overspent()
		if err := t.add(ctx, tx, charge.Entries); err != nil {
			return err
		}
		if t.overspent() {
			over.budgets, wasOver = append(over.budgets, t), wasOver || before
		}
	}
	// Usage can arrive late for a run that ended before there were allowances.
	if run.AllowanceID != "" {
		t, err := loadAllowance(ctx, tx.Queries, run.AllowanceID)
		if err != nil {
			return err
		}
		before := t.overspent()
		if err := t.add(ctx, tx, charge.Entries); err != nil {
			return err
		}
		if t.overspent() {
			over.allowances, wasOver = append(over.allowances, t), wasOver || before
		}
	}
	keepsSpending := wasOver && isNewSpending(charge.Entries)
	return over.stopRuns(ctx, tx, run.CompanyID, func(live db.Run) bool {
		if live.ID == run.ID {
			return ending || hasReported(live) && !keepsSpending
		}
		return hasReported(live)
	})
}

// isNewSpending is false for entries that add nothing, or only the price of tokens that were already counted.
func isNewSpending(entries []spend.Entry) bool {
	var added spend.Amount
	for _, entry := range entries {
		added.Add(entry.Amount)
	}
	return added.Tokens() > 0 || added.Micros > 0 && added.Unpriced >= 0
}

// hasReported reports whether a run has called finish_task or block_task, and so is nearly done. Stopping it would save
// little, and the work would be paid for again.
func hasReported(run db.Run) bool { return run.Report != "" }

func covering(ctx context.Context, tx *store.Tx, scope spend.Scope) ([]*tally, error) {
	rows, err := tx.ListCoveringBudgets(ctx, scope.CompanyID, scope.AgentID, scope.ProjectID)
	budgets := make([]*tally, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		budgets[i], err = tallyOf(rows[i])
	}
	return budgets, err
}

// add adds entries, which are already in the ledger, to the budget's total.
func (t *tally) add(ctx context.Context, tx *store.Tx, entries []spend.Entry) error {
	if t.periodEnded(tx.Now) {
		return t.rollOver(ctx, tx)
	}
	for _, entry := range entries {
		if entry.Day >= t.PeriodStart {
			t.spent.Add(entry.Amount)
		}
	}
	return t.save(ctx, tx)
}

// rollOver starts the next period, if the current one has ended.
func (t *tally) rollOver(ctx context.Context, tx *store.Tx) error {
	if !t.periodEnded(tx.Now) {
		return nil
	}
	if err := t.recount(ctx, tx); err != nil {
		return err
	}
	return t.save(ctx, tx)
}

// StartNewPeriods starts the next period of each budget whose period is over.
func StartNewPeriods(ctx context.Context, s *store.Store) error {
	ids, err := s.ListTurnedBudgetIDs(ctx, store.Now())
	for _, id := range ids {
		_, failure := control.Change(ctx, s, control.System, find(control.System, id),
			func(ctx context.Context, tx *store.Tx, t *tally) (struct{}, error) {
				return struct{}{}, t.rollOver(ctx, tx)
			})
		if !fault.Is(failure, fault.NotFound) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
