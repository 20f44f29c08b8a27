package issue

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// updateReadyNotice keeps finished work in the inbox until it is merged or discarded. The row must have been saved. Unless the
// issue has just finished, the notice goes to no webhook: a runner may find many old branches at once.
func updateReadyNotice(ctx context.Context, tx *store.Tx, on db.Issue, justFinished bool) error {
	if !on.Status.Closed() && hasUnmergedWork(on) {
		return nil // a reopened issue keeps its notice, which the inbox hides during a follow-up
	}
	ready, err := tx.IsReadyToMerge(ctx, on.ID)
	if err != nil {
		return err
	}
	if !ready {
		return notice.Clear(ctx, tx, on.ID, notice.Ready)
	}
	return raiseReadyNotice(ctx, tx, on, justFinished)
}

func hasUnmergedWork(on db.Issue) bool { return on.HeadCommit != nil && on.Merged == "" }

// keepWorkInReview raises a ready notice for work whose review notice is about to go although its issue stays open.
func keepWorkInReview(ctx context.Context, tx *store.Tx, from enum.IssueStatus, on db.Issue) error {
	if from != enum.IssueInReview || on.Status.Closed() || !hasUnmergedWork(on) {
		return nil
	}
	if listed, err := tx.HasReviewNotice(ctx, on.ID); !listed || err != nil {
		return err
	}
	if err := notice.Clear(ctx, tx, on.ID, notice.Ready); err != nil {
		return err
	}
	return raiseReadyNotice(ctx, tx, on, false)
}

func raiseReadyNotice(ctx context.Context, tx *store.Tx, on db.Issue, justFinished bool) error {
	summary, err := tx.GetWorkSummary(ctx, on.ID)
	if err != nil {
		return err
	}
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: on.CompanyID, Kind: notice.Ready, SubjectID: on.ID, IssueID: on.ID, Quiet: !justFinished,
		Title: fmt.Sprintf("%s is ready to merge: %s", on.Identifier, on.Title), Detail: summary, Command: "belay issue merge " + on.Identifier,
	})
}

// updateReadyNotices follows a change of status, which also decides whether the issue's sub-issues wait for it.
func updateReadyNotices(ctx context.Context, tx *store.Tx, from enum.IssueStatus, on db.Issue) error {
	if on.HeadCommit != nil && on.Status.Closed() {
		// A notice from before the issue was reopened has an older summary.
		if err := notice.Clear(ctx, tx, on.ID, notice.Ready); err != nil {
			return err
		}
		if err := updateReadyNotice(ctx, tx, on, true); err != nil {
			return err
		}
	}
	isParked := func(status enum.IssueStatus) bool { return status.Closed() || status == enum.IssueBacklog }
	if on.ProjectID == nil || !isParked(from) && !isParked(on.Status) {
		return nil
	}
	return updateChildrensReadyNotices(ctx, tx, on)
}

func updateChildrensReadyNotices(ctx context.Context, tx *store.Tx, on db.Issue) error {
	children, err := tx.ListUnmergedChildren(ctx, &on.ID)
	for i := 0; i < len(children) && err == nil; i++ {
		err = updateReadyNotice(ctx, tx, children[i], on.Status == enum.IssueDone)
	}
	return err
}
