package issue

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// allowanceForNew returns the id of the allowance that a new issue belongs to. Wherever a run creates an issue, it belongs to the
// allowance that pays for that run. A person's issue starts its own, even as a sub-issue.
func allowanceForNew(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Issue, in Draft) (string, error) {
	id, err := wake.AllowanceOf(ctx, tx, actor)
	if id != "" || err != nil {
		return id, err
	}
	if actor.IsAgent() && in.ParentID.Value != nil {
		parent, err := Referenced(ctx, tx.Queries, actor, row.CompanyID, "parentId", *in.ParentID.Value)
		return parent.AllowanceID, err
	}
	return budget.StartAllowance(ctx, tx, row)
}

// RestartAllowance gives an issue a new allowance, and returns the changed row. Its live run, and what it has delegated so far,
// keep the old one.
func RestartAllowance(ctx context.Context, tx *store.Tx, row db.Issue) (_ db.Issue, err error) {
	if row.AllowanceID, err = budget.StartAllowance(ctx, tx, row); err != nil {
		return row, err
	}
	return row, tx.SetIssueAllowance(ctx, row.ID, row.AllowanceID)
}
