package issue

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// updateReadyNotice keeps a done issue in the inbox while its work waits for a merge. The row must have been saved. Unless the
// issue has just finished, the notice goes to no webhook: a runner may find many old branches at once.
func updateReadyNotice(ctx context.Context, tx *store.Tx, on db.Issue, justFinished bool) error {
	ready, err := tx.IsReadyToMerge(ctx, on.ID)
	if err != nil {
		return err
	}
	if !ready {
		return notice.Clear(ctx, tx, on.ID, notice.Ready)
	}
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
	if on.HeadCommit != nil && (from == enum.IssueDone || on.Status == enum.IssueDone) {
		if err := updateReadyNotice(ctx, tx, on, true); err != nil {
			return err
		}
	}
	isParked := func(status enum.IssueStatus) bool { return status.Closed() || status == enum.IssueBacklog }
	if on.ProjectID == nil || !isParked(from) && !isParked(on.Status) {
		return nil
	}
	children, err := tx.ListUnmergedChildren(ctx, &on.ID)
	for i := 0; i < len(children) && err == nil; i++ {
		err = updateReadyNotice(ctx, tx, children[i], on.Status == enum.IssueDone)
	}
	return err
}
