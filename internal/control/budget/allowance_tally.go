package budget

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// allowanceTally is an allowance's database row, with its sums and its company's figures decoded.
type allowanceTally struct {
	db.Allowance
	spent, spentAtGrant spend.Amount
	figures             AllowanceLimits
	holdsWork           bool
}

// loadAllowance reads an allowance. The tally is never nil, even with an error.
func loadAllowance(ctx context.Context, q *db.Queries, id string) (*allowanceTally, error) {
	row, err := q.GetAllowance(ctx, id)
	t := &allowanceTally{Allowance: row.Allowance, holdsWork: row.HoldsWork}
	if err != nil {
		return t, err
	}
	if t.spent, err = jsonx.Decode[spend.Amount](t.Spent); err != nil {
		return t, err
	}
	if t.spentAtGrant, err = jsonx.Decode[spend.Amount](t.SpentAtGrant); err != nil {
		return t, err
	}
	t.figures, err = ParseAllowanceLimits(row.AllowanceLimits)
	return t, err
}

// limits returns the totals at which the allowance is exhausted.
func (t *allowanceTally) limits() AllowanceLimits {
	plus := func(figure *int64, spent int64) *int64 {
		if figure == nil {
			return nil
		}
		return new(*figure + spent)
	}
	return AllowanceLimits{
		LimitRuns:           plus(t.figures.LimitRuns, t.spentAtGrant.Runs),
		LimitCostMicros:     plus(t.figures.LimitCostMicros, t.spentAtGrant.Micros),
		LimitUnpricedTokens: plus(t.figures.LimitUnpricedTokens, t.spentAtGrant.Unpriced),
	}
}

func atLimit(spent int64, limit *int64) bool { return limit != nil && spent >= *limit }

// overspent reports whether the limit on cost or tokens is reached, so that live runs must stop.
func (t *allowanceTally) overspent() bool {
	limits := t.limits()
	return atLimit(t.spent.Micros, limits.LimitCostMicros) || atLimit(t.spent.Unpriced, limits.LimitUnpricedTokens)
}

// exhausted reports whether any limit is reached, so that no run may be admitted.
func (t *allowanceTally) exhausted() bool {
	return t.overspent() || atLimit(t.spent.Runs, t.limits().LimitRuns)
}

// add adds entries, which are already in the ledger, to the allowance's total. A correction may make room again, as when a
// provider reports the cost of tokens that were unpriced.
func (t *allowanceTally) add(ctx context.Context, tx *store.Tx, entries []spend.Entry) error {
	wasExhausted := t.exhausted()
	for _, entry := range entries {
		t.spent.Add(entry.Amount)
	}
	// A run that was queued before its allowance was created is not in the sum, but can be taken back.
	t.spent.Runs = max(t.spent.Runs, 0)
	if err := t.save(ctx, tx); err != nil || t.exhausted() == wasExhausted {
		return err
	}
	if wasExhausted {
		return t.release(ctx, tx)
	}
	return audit.Record(ctx, tx, control.System, t.subject(), "exhausted", audit.Named{Name: t.IssueIdentifier})
}

func (t *allowanceTally) save(ctx context.Context, tx *store.Tx) error {
	return tx.SaveAllowance(ctx, db.SaveAllowanceParams{
		ID: t.ID, Grants: t.Grants, Spent: jsonx.Encode(t.spent), SpentAtGrant: jsonx.Encode(t.spentAtGrant),
	})
}

// release lets admission take the wakes that the allowance was holding, and clears its notice.
func (t *allowanceTally) release(ctx context.Context, tx *store.Tx) error {
	t.holdsWork = false
	tx.Notify(store.TopicWakes)
	if err := tx.ReleaseAllowanceWakes(ctx, t.ID); err != nil {
		return err
	}
	return notice.Clear(ctx, tx, t.ID, notice.AllowanceStop)
}

func (t *allowanceTally) stopReason() string {
	return fmt.Sprintf("the allowance of %s is used up (%s); the work goes on when a person grants more",
		t.IssueIdentifier, t.view().InWords())
}

func (t *allowanceTally) subject() audit.Subject {
	return audit.Subject{CompanyID: t.CompanyID, Type: "allowance", ID: t.ID}
}

func (t *allowanceTally) view() Allowance {
	return Allowance{
		ID: t.ID, CompanyID: t.CompanyID, IssueID: t.IssueID, IssueIdentifier: t.IssueIdentifier, AllowanceLimits: t.limits(),
		Spent: t.spent.Totals(), Grants: t.Grants, Exhausted: t.exhausted(), HoldsWork: t.holdsWork,
	}
}
