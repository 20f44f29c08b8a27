package budget

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// overspent lists the budgets and allowances whose live runs must stop. They are stopped in one pass, so that their rows are
// locked in order.
type overspent struct {
	budgets    []*tally
	allowances []*allowanceTally
}

// reasonToStop returns why a run must stop, or "" if none of the limits covers it.
func (o overspent) reasonToStop(ctx context.Context, tx *store.Tx, run db.Run) (string, error) {
	if at := slices.IndexFunc(o.allowances, func(t *allowanceTally) bool { return t.ID == run.AllowanceID }); at >= 0 {
		return o.allowances[at].stopReason(), nil
	}
	if len(o.budgets) == 0 {
		return "", nil
	}
	t, err := firstCovering(ctx, tx, o.budgets, run)
	if t == nil {
		return "", err
	}
	return t.stopReason(), nil
}

// stopRuns suspends the live runs that any of the limits covers, except those for which exempt returns true.
func (o overspent) stopRuns(ctx context.Context, tx *store.Tx, companyID string, exempt func(db.Run) bool) error {
	if len(o.budgets)+len(o.allowances) == 0 {
		return nil
	}
	live, err := tx.ListLiveRuns(ctx, companyID, "")
	if err != nil {
		return err
	}
	for _, run := range live {
		reason, err := o.reasonToStop(ctx, tx, run)
		switch {
		case err != nil || reason == "":
		case exempt(run):
			// With an empty reason, RequestRunStop does not stop the run. It only locks the run's row, so that rows are
			// locked in the same order as in a lease renewal.
			err = tx.RequestRunStop(ctx, run.ID, "")
		default:
			if err = wake.Suspend(ctx, tx, run, reason); err == nil && run.Status == enum.RunQueued {
				err = uncount(ctx, tx, run, o.budgets)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Uncount takes a run that has ended without spending anything out of the run counts of its allowance and its budgets.
func Uncount(ctx context.Context, tx *store.Tx, run db.Run) error { return uncount(ctx, tx, run, nil) }

// uncount subtracts a run that never started from the run counts of its allowance and its budgets, since the run is counted
// again when it resumes. It also updates known, the tallies that the caller has already loaded.
func uncount(ctx context.Context, tx *store.Tx, run db.Run, known []*tally) error {
	refund, err := spend.Uncount(ctx, tx, run)
	if err != nil {
		return err
	}
	allowance, err := loadAllowance(ctx, tx.Queries, run.AllowanceID)
	if err != nil {
		return err
	}
	if err := allowance.add(ctx, tx, refund.Entries); err != nil {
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

// stopSurplusRuns enforces a limit on the number of runs that has just been added or lowered. If the budget is N runs over
// the limit, it suspends the newest N live runs that the budget covers.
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
	over := overspent{budgets: []*tally{t}}
	return over.stopRuns(ctx, tx, t.CompanyID, func(run db.Run) bool { return !surplus[run.ID] || hasReported(run) })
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
