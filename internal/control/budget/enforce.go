package budget

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/control/wake"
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

// Charge adds a run's new ledger entries to the budgets that cover it, and stops the live runs of any budget that is
// overspent. ending means that the run ends in this transaction, so it need not be stopped.
func Charge(ctx context.Context, tx *store.Tx, runID string, charge spend.Charge, ending bool) error {
	budgets, err := covering(ctx, tx, charge.Scope)
	if err != nil {
		return err
	}
	var overspent []*tally
	var keepsSpending bool
	for _, t := range budgets {
		wasOver, before := t.overspent(), t.spent
		if err := t.add(ctx, tx, charge.Entries); err != nil {
			return err
		}
		if t.overspent() {
			// A report that only adds the price of tokens already counted is not new spending.
			more := t.spent.Tokens() > before.Tokens() || t.spent.Micros > before.Micros && t.spent.Unpriced >= before.Unpriced
			overspent, keepsSpending = append(overspent, t), keepsSpending || wasOver && more
		}
	}
	if len(overspent) == 0 {
		return nil
	}
	return stopRuns(ctx, tx, overspent, func(run db.Run) bool {
		if run.ID == runID {
			return ending || hasReported(run) && !keepsSpending
		}
		return hasReported(run)
	})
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

// stopRuns suspends the live runs that any of the budgets covers, except those for which exempt returns true.
func stopRuns(ctx context.Context, tx *store.Tx, budgets []*tally, exempt func(db.Run) bool) error {
	live, err := tx.ListLiveRuns(ctx, budgets[0].CompanyID, "")
	if err != nil {
		return err
	}
	for _, run := range live {
		t, err := firstCovering(ctx, tx, budgets, run)
		switch {
		case err != nil || t == nil:
		case exempt(run):
			// An empty reason stops nothing. It only locks the row, so that runs are locked in the same order as in a lease
			// renewal.
			err = tx.RequestRunStop(ctx, run.ID, "")
		default:
			if err = wake.Suspend(ctx, tx, run, t.stopReason()); err == nil && run.Status == enum.RunQueued {
				err = uncount(ctx, tx, run, budgets)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// uncount removes a run that never started from the count of runs, since it is counted again when it resumes. known holds
// tallies that the caller has already loaded, which uncount refreshes.
func uncount(ctx context.Context, tx *store.Tx, run db.Run, known []*tally) error {
	refund, err := spend.Uncount(ctx, tx, run)
	if err != nil {
		return err
	}
	budgets, err := covering(ctx, tx, refund.Scope)
	for i := 0; i < len(budgets) && err == nil; i++ {
		err = budgets[i].add(ctx, tx, refund.Entries)
		if at := slices.IndexFunc(known, func(t *tally) bool { return t.ID == budgets[i].ID }); at >= 0 {
			*known[at] = *budgets[i]
		}
	}
	return err
}

// stopSurplusRuns suspends as many of the newest live runs as are over a limit on runs that has just been added or lowered.
func (t *tally) stopSurplusRuns(ctx context.Context, tx *store.Tx) error {
	live, err := tx.ListLiveRuns(ctx, t.CompanyID, "")
	if err != nil {
		return err
	}
	surplus := map[string]bool{}
	for _, run := range slices.Backward(live) {
		if int64(len(surplus)) >= t.spent.Runs-t.LimitRuns.Int64 {
			break
		}
		if covered, err := firstCovering(ctx, tx, []*tally{t}, run); err != nil {
			return err
		} else if covered != nil {
			surplus[run.ID] = true
		}
	}
	return stopRuns(ctx, tx, []*tally{t}, func(run db.Run) bool { return !surplus[run.ID] || hasReported(run) })
}

func firstCovering(ctx context.Context, tx *store.Tx, budgets []*tally, run db.Run) (*tally, error) {
	meter, err := tx.GetRunMeter(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	for _, t := range budgets {
		if (t.AgentID == nil || *t.AgentID == run.AgentID) && (t.ProjectID == nil || *t.ProjectID == meter.ProjectID) {
			return t, nil
		}
	}
	return nil, nil
}

func (t *tally) stopReason() string {
	b := t.view()
	return fmt.Sprintf("the budget %q is used up (%s); the work goes on %s", b.Name, b.InWords(), b.Remedy())
}
