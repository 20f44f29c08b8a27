package issue

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Delete removes an issue that has no live run, with its comments. Its runs are kept. Their events and its workspace are
// removed later.
func (s *Service) Delete(ctx context.Context, actor control.Actor, id string) (Issue, error) {
	return control.Change(ctx, s.Store, actor, Find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Issue) (Issue, error) {
		if actor.IsAgent() {
			if err := checkAgentMayDelete(ctx, tx, actor, row); err != nil {
				return Issue{}, err
			}
		}
		if run, err := tx.GetLiveRun(ctx, row.ID); err == nil {
			return Issue{}, fault.New(fault.Conflict, "run %s on %s is live; cancel it first", run.ID, row.Identifier)
		} else if !store.IsNoRows(err) {
			return Issue{}, err
		}
		if err := wake.CancelTrials(ctx, tx, actor, row.ID, row.Identifier+" was deleted"); err != nil {
			return Issue{}, err
		}
		if !row.Status.Closed() {
			// Cancel it first, which unblocks the issues that wait for it.
			if err := Move(ctx, tx, actor, row, enum.IssueCancelled); err != nil {
				return Issue{}, err
			}
		}
		if err := budget.KeepAllowanceNotices(ctx, tx, row.ID); err != nil {
			return Issue{}, err
		}
		if err := tx.DeleteIssue(ctx, row.ID); err != nil {
			return Issue{}, err
		}
		if err := tx.Enqueue(ctx, FreeEventsArgs{IssueID: row.ID}, nil); err != nil {
			return Issue{}, err
		}
		return ViewSummary(row), audit.Record(ctx, tx, actor, Subject(row), "deleted", audit.Named{Name: row.Identifier})
	})
}

// FreeEventsArgs is the job that removes a deleted issue's events, which may be too many for one transaction.
type FreeEventsArgs struct {
	IssueID string `json:"issueId"`
}

// Kind names the job.
func (FreeEventsArgs) Kind() string { return "free_events" }

// checkAgentMayDelete refuses an agent's deletion of an issue that is assigned, has been started, or is related to other
// issues. An agent may not cancel such an issue with a patch, and deletion must not bypass that rule.
func checkAgentMayDelete(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Issue) error {
	if actor.Run != nil && actor.Run.IssueID == row.ID || actor.Run == nil && ptr.Value(row.AssigneeAgentID) == actor.AgentID {
		return fault.New(fault.SelfDelete, "you cannot delete your own task; end it with finish_task or block_task")
	}
	isParent, err := tx.HasChildren(ctx, &row.ID)
	if err != nil {
		return err
	}
	attempts, err := tx.ListReplayRuns(ctx, &row.ID)
	if err != nil {
		return err
	}
	dependants, err := tx.ListDependants(ctx, row.ID)
	if err == nil && (isParent || len(attempts) > 0 || row.TrialOf != "" || len(dependants) > 0 || row.ParentID != nil ||
		row.AssigneeAgentID != nil || row.AssigneeUserID != nil || row.BranchBase != nil) {
		return fault.New(fault.LifecycleRestricted,
			"agents cannot delete an issue that is assigned, was worked on, or is related to another; ask a person with report_progress")
	}
	return err
}
