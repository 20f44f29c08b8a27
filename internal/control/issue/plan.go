package issue

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// PlanKey is the key of the document that holds an issue's plan.
const PlanKey = "plan"

// PlanAccepted is the text of the comment with which the command line and the console accept a plan.
const PlanAccepted = "The plan is accepted. Implement it."

// AcceptsPlanNote is shown with a confirmation whose AcceptsPlan is set.
const AcceptsPlanNote = "Accepting this accepts the plan, and starts its implementation."

// planWaits reports whether the issue is in planning mode and has a plan: the document, or else the report of a planning run.
func planWaits(ctx context.Context, q *db.Queries, row db.Issue) (bool, error) {
	if row.WorkMode != enum.ModePlanning {
		return false, nil
	}
	_, err := q.GetIssueDocument(ctx, row.ID, PlanKey)
	if store.IsNoRows(err) {
		_, err = q.GetLastPlanningSummary(ctx, row.ID)
	}
	if store.IsNoRows(err) {
		return false, nil
	}
	return err == nil, err
}

// applyCommentMode gives the issue the work mode that a person's comment names, and returns the changed row. If the comment would
// start the agent on a plan that waits, it must name one: Belay cannot tell from the words whether to implement or to revise, and
// a planning run would drop the implementation.
func applyCommentMode(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Issue, mode enum.WorkMode) (db.Issue, error) {
	if mode == "" && row.AssigneeAgentID != nil && !row.Status.Closed() && row.Status != enum.IssueBacklog {
		if waits, err := planWaits(ctx, tx.Queries, row); err != nil {
			return row, err
		} else if waits {
			return row, fault.New(fault.Conflict, "%s has a plan, so say what follows, with workMode or --mode: "+
				"standard implements the plan, and planning revises it", row.Identifier)
		}
	}
	return setMode(ctx, tx, actor, row, cmp.Or(mode, row.WorkMode))
}

// setMode sets the issue's work mode, and returns the changed row. If that is standard, it cancels a live run that was admitted in
// another mode, since the changes that this run made would be dropped. The caller wakes the assignee.
func setMode(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Issue, mode enum.WorkMode) (_ db.Issue, err error) {
	if mode != row.WorkMode {
		if row, err = ApplyPatch(ctx, tx, actor, row, Patch{Fields: Fields{Scheduling: Scheduling{WorkMode: &mode}}}); err != nil {
			return row, err
		}
	}
	if mode != enum.ModeStandard {
		return row, nil
	}
	live, err := tx.GetLiveRun(ctx, row.ID)
	switch {
	case store.IsNoRows(err):
		return row, nil
	case err != nil || live.Role != enum.RoleAssignee || live.WorkMode == mode:
		return row, err
	}
	if err := wake.CancelRun(ctx, tx, actor, live, "the issue went on in standard mode"); err != nil {
		return row, err
	}
	return row, wake.Assignee(ctx, tx, actor, row, wake.Reopened)
}

// acceptPlan starts the implementation, once a person has accepted the confirmation that asked for that.
func acceptPlan(ctx context.Context, tx *store.Tx, actor control.Actor, issueID string) error {
	row, err := tx.GetIssue(ctx, issueID)
	if err != nil || row.WorkMode != enum.ModePlanning {
		return err
	}
	if row, err = setMode(ctx, tx, actor, row, enum.ModeStandard); err != nil {
		return err
	}
	return wake.Assignee(ctx, tx, actor, row, wake.Reopened)
}
