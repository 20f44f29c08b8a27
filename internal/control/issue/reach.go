package issue

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// hideLinksOutOfReach removes the parent and the blockers that a person has linked from outside an agent's reach, and the
// allowance of a task that is outside it.
func (i *Issue) hideLinksOutOfReach(ctx context.Context, q *db.Queries, actor control.Actor) error {
	if actor.IsAgent() && i.ParentID != nil {
		reached, err := actor.ReachesIssue(ctx, q, *i.ParentID)
		if err != nil {
			return err
		}
		if !reached {
			i.ParentID = nil
		}
	}
	if actor.IsAgent() && i.Allowance != nil && i.Allowance.IssueID != i.ID {
		reached, err := actor.ReachesIssue(ctx, q, i.Allowance.IssueID)
		if err != nil {
			return err
		}
		if !reached {
			i.Allowance = nil
		}
	}
	if len(i.BlockedByIssueIDs) == 0 {
		return nil
	}
	hidden, err := blockersOutOfReach(ctx, q, actor, i.ID)
	i.BlockedByIssueIDs = slices.DeleteFunc(i.BlockedByIssueIDs, func(id string) bool { return slices.Contains(hidden, id) })
	return err
}

func blockersOutOfReach(ctx context.Context, q *db.Queries, actor control.Actor, issueID string) (ids []string, _ error) {
	if !actor.IsAgent() {
		return nil, nil
	}
	blockers, err := q.ListBlockerProjects(ctx, issueID)
	for _, blocker := range blockers {
		if !actor.Reaches(blocker.ProjectID) {
			ids = append(ids, blocker.ID)
		}
	}
	return ids, err
}

// changeProject follows up the move of an issue to another project. A live run has the reach and the workspace of the old
// project, so it is cancelled, and its agent starts again in the new one. Only a person may cause that.
func changeProject(ctx context.Context, tx *store.Tx, actor control.Actor, before, row db.Issue) error {
	if err := checkStaysBudgeted(ctx, tx, actor, before.ProjectID, row); err != nil {
		return err
	}
	live, err := tx.GetLiveRun(ctx, row.ID)
	switch {
	case store.IsNoRows(err):
		return nil
	case err != nil:
		return err
	case actor.IsAgent():
		return fault.New(fault.AdminRestricted, "projectId: an agent cannot move an issue that has a live run; ask a person with report_progress")
	}
	if err := wake.CancelRun(ctx, tx, actor, live, "the issue moved to another project"); err != nil {
		return err
	}
	switch {
	case live.StopReason != "" || live.ReplayID != nil:
		return nil // it was being stopped anyway, or it is a trial, which is never repeated
	case live.Role == enum.RoleConsulted:
		return wake.Agent(ctx, tx, actor, row, wake.FirstChoice(live), wake.Mention)
	default:
		return wake.Assignee(ctx, tx, actor, row, wake.Reopened)
	}
}
