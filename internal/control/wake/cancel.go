package wake

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// CancelRun cancels a live run. A queued run ends immediately. A running one immediately loses its permission to act, but
// stays the issue's live run until its runner reports that its processes have exited.
func CancelRun(ctx context.Context, tx *store.Tx, actor control.Actor, run db.Run, reason string) error {
	if run.StopReason != "" {
		return nil
	}
	if err := tx.RequestRunStop(ctx, run.ID, reason); err != nil {
		return err
	}
	if run.Status == enum.RunQueued {
		if err := tx.EndRun(ctx, db.EndRunParams{ID: run.ID, Status: enum.RunCancelled, Reason: reason, EndedAt: tx.Now}); err != nil {
			return err
		}
		if err := notice.Clear(ctx, tx, run.IssueID, notice.NoRunner); err != nil {
			return err
		}
		if err := dropUnstartedTrial(ctx, tx, actor, run); err != nil {
			return err
		}
	}
	tx.Notify(store.TopicRuns)
	tx.Notify(store.TopicWakes)
	tx.Notify(store.RunTopic(run.ID))
	return audit.Record(ctx, tx, actor, audit.Subject{CompanyID: run.CompanyID, Type: "run", ID: run.ID}, "cancel_requested", struct {
		Reason string `json:"reason"`
	}{reason})
}

// CancelIssueRun cancels the issue's live run, if it has one.
func CancelIssueRun(ctx context.Context, tx *store.Tx, actor control.Actor, issueID, reason string) error {
	run, err := tx.GetLiveRun(ctx, issueID)
	if store.IsNoRows(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return CancelRun(ctx, tx, actor, run, reason)
}

// CancelTrials cancels the live runs that are attempts at an issue, or trials of an evaluation.
func CancelTrials(ctx context.Context, tx *store.Tx, actor control.Actor, groupID, reason string) error {
	trials, err := tx.ListLiveTrials(ctx, &groupID)
	for i := 0; i < len(trials) && err == nil; i++ {
		err = CancelRun(ctx, tx, actor, trials[i], reason)
	}
	return err
}

// dropUnstartedTrial cancels the issue that was created for a trial's run, when that run is cancelled before it starts.
// Otherwise an ordinary run could later start on the issue.
func dropUnstartedTrial(ctx context.Context, tx *store.Tx, actor control.Actor, run db.Run) error {
	if run.ReplayID == nil {
		return nil
	}
	on, err := tx.GetIssue(ctx, run.IssueID)
	if err != nil || on.Status != enum.IssueInProgress || ptr.Value(on.AssigneeAgentID) != run.AgentID {
		return err
	}
	on.Status, on.UpdatedAt = enum.IssueCancelled, tx.Now
	if err := tx.SaveIssue(ctx, db.SaveIssueParams(on)); err != nil {
		return err
	}
	subject := audit.Subject{CompanyID: on.CompanyID, Type: "issue", ID: on.ID}
	return audit.Record(ctx, tx, actor, subject, "status_changed", audit.Moved{From: enum.IssueInProgress, To: on.Status})
}
