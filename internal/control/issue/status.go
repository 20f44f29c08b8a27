package issue

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Steering holds the options with which a person's patch or comment reopens, resumes or interrupts the work. Agents cannot
// use them.
type Steering struct {
	Reopen    bool `json:"reopen,omitempty" doc:"A closed issue goes to todo"`
	Resume    bool `json:"resume,omitempty" doc:"A closed or backlog issue goes to todo, and its assignee is woken, also from a wait for quota"`
	Interrupt bool `json:"interrupt,omitempty" doc:"Cancel the live run first"`
}

// steer applies the options. It may cancel the live run, and sets the row's status without saving it.
func (s Steering) steer(ctx context.Context, tx *store.Tx, actor control.Actor, row *db.Issue) error {
	if (s.Reopen || s.Resume) && row.Status.Closed() || s.Resume && row.Status == enum.IssueBacklog {
		row.Status = enum.IssueTodo
	}
	if s.Resume {
		tx.Notify(store.TopicRuns)
		if err := tx.HastenRun(ctx, row.ID); err != nil {
			return err
		}
		// The person has chosen to go on without answering, or has answered in their own words.
		if err := cancelInteractions(ctx, tx, row.ID); err != nil {
			return err
		}
	}
	if s.Interrupt {
		return wake.CancelIssueRun(ctx, tx, actor, row.ID, "a person interrupted it")
	}
	return nil
}

// reschedule starts and stops runs as a patch requires. before is the issue before the patch, and row is the issue after it.
func reschedule(ctx context.Context, tx *store.Tx, actor control.Actor, before, row db.Issue, patch Patch) error {
	reassigned := ptr.Value(row.AssigneeAgentID) != ptr.Value(before.AssigneeAgentID)
	moved := row.Status != before.Status

	var cancelReason string
	switch {
	case reassigned:
		cancelReason = "the issue was reassigned"
	case moved && row.Status == enum.IssueCancelled:
		cancelReason = "the issue was cancelled"
	case moved && row.Status == enum.IssueBacklog:
		cancelReason = "the issue went back to the backlog"
	}
	if cancelReason != "" {
		if err := wake.CancelIssueRun(ctx, tx, actor, row.ID, cancelReason); err != nil {
			return err
		}
	}

	err := wake.ReleaseHeld(ctx, tx, row.ID)
	switch {
	case err != nil:
	case reassigned:
		err = wake.Assignee(ctx, tx, actor, row, wake.Assigned)
	case patch.Resume, moved && (row.Status == enum.IssueTodo || row.Status == enum.IssueInProgress):
		err = wake.Assignee(ctx, tx, actor, row, wake.Reopened)
	case patch.BlockedByIssueIDs != nil && row.Status == enum.IssueBlocked && !moved:
		err = wakeIfUnblocked(ctx, tx, actor, row)
	}
	if err != nil {
		return err
	}
	if ptr.Value(row.ParentID) != ptr.Value(before.ParentID) && !before.Status.Closed() {
		if err := wakeParentIfLast(ctx, tx, actor, before.ParentID); err != nil {
			return err
		}
	}
	if !moved && row.Status == enum.IssueDone && row.HeadCommit != nil {
		return updateReadyNotice(ctx, tx, row, false) // its parent may have changed
	}
	return statusChanged(ctx, tx, actor, before.Status, row)
}

// Move sets an issue's status inside the caller's transaction. If that closes the issue, it wakes the issues that were
// waiting for it.
func Move(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Issue, status enum.IssueStatus) error {
	from := row.Status
	if from == status {
		return nil
	}
	row.Status, row.UpdatedAt = status, tx.Now
	if err := tx.SaveIssue(ctx, db.SaveIssueParams(row)); err != nil {
		return err
	}
	return statusChanged(ctx, tx, actor, from, row)
}

// statusChanged logs a change of status and updates the inbox. If the issue was closed, it also cancels its questions and
// wakes the issues that waited for it.
func statusChanged(ctx context.Context, tx *store.Tx, actor control.Actor, from enum.IssueStatus, row db.Issue) error {
	if from == row.Status {
		return nil
	}
	err := audit.Record(ctx, tx, actor, Subject(row), "status_changed", audit.Moved{From: from, To: row.Status})
	if err == nil {
		err = TellForge(ctx, tx, row)
	}
	if err == nil {
		err = updateStatusNotices(ctx, tx, actor, from, row)
	}
	if err != nil || from.Closed() || !row.Status.Closed() {
		return err
	}
	if err := cancelInteractions(ctx, tx, row.ID); err != nil {
		return err
	}
	if err := wake.ReleaseHeld(ctx, tx, row.ID); err != nil {
		return err
	}
	dependants, err := tx.ListDependants(ctx, row.ID)
	if err != nil {
		return err
	}
	for _, dependant := range dependants {
		if err := wakeIfUnblocked(ctx, tx, actor, dependant); err != nil {
			return err
		}
	}
	return wakeParentIfLast(ctx, tx, actor, row.ParentID)
}

func wakeIfUnblocked(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Issue) error {
	if blocked, err := tx.HasOpenBlockers(ctx, row.ID); blocked || err != nil {
		return err
	}
	return wake.Assignee(ctx, tx, actor, row, wake.BlockersDone)
}

// wakeParentIfLast wakes the parent's assignee if none of its sub-issues is still open.
func wakeParentIfLast(ctx context.Context, tx *store.Tx, actor control.Actor, parentID *string) error {
	if parentID == nil {
		return nil
	}
	if open, err := tx.HasOpenChildren(ctx, parentID); open || err != nil {
		return err
	}
	parent, err := tx.GetIssue(ctx, *parentID)
	if err != nil {
		return err
	}
	return wake.Assignee(ctx, tx, actor, parent, wake.ChildrenClosed)
}

var errSteering = fault.New(fault.LifecycleRestricted, "agents cannot reopen, resume or interrupt; leave those out of the comment")
