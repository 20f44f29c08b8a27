package run

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

func (f *Facts) setDelivery(r wire.Result) {
	f.HeadCommit, f.Delivery = ptr.NonZero(r.HeadCommit), ptr.NonZero(r.Delivery)
	f.DeliveryReason, f.Check, f.Problems, f.LeftBehind = ptr.NonZero(r.DeliveryReason), r.Check, r.Problems, r.LeftBehind
}

// result returns the delivery fields that setDelivery stored.
func (f Facts) result() wire.Result {
	return wire.Result{
		HeadCommit: ptr.Value(f.HeadCommit), Delivery: ptr.Value(f.Delivery), DeliveryReason: ptr.Value(f.DeliveryReason),
		Check: f.Check, Problems: f.Problems, LeftBehind: f.LeftBehind,
	}
}

// updateDeliveryNotice raises a notice if the issue's branch lacks the newest work, and clears it once the work is delivered.
func updateDeliveryNotice(ctx context.Context, tx *store.Tx, on db.Issue, result wire.Result) error {
	switch {
	case result.Delivery == "":
		return nil
	case !result.Undelivered():
		return notice.Clear(ctx, tx, on.ID, notice.Undelivered)
	case on.Status == enum.IssueCancelled:
		return nil
	}
	return issue.Notify(ctx, tx, on, notice.Undelivered, "has work that is not on its branch", result.DeliveryReason)
}

// LastWork returns the issue's newest run that had a workspace, and what it delivered. The row's id is empty if there is none.
func LastWork(ctx context.Context, q *db.Queries, issueID string) (db.Run, wire.Result, error) {
	rows, err := q.ListLastStandardRuns(ctx, issueID)
	for _, row := range rows {
		if facts, err := factsOf(row); err != nil || facts.Sandbox != nil {
			return row, facts.result(), err
		}
	}
	return db.Run{}, wire.Result{}, err
}

// Submitted reports whether a run succeeded and its agent reported done or needs_review.
func Submitted(row db.Run) bool { return row.Status == enum.RunSucceeded && isSubmission(row.Report) }

// RecordLateDelivery records that a run's work was delivered after the run ended. It moves the issue to done if the failed
// delivery was the only thing preventing that.
func RecordLateDelivery(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Run, on db.Issue, result wire.Result) error {
	facts, err := factsOf(row)
	if err != nil {
		return err
	}
	lacking := !facts.result().Complete()
	if result.Check == nil && ptr.Value(facts.HeadCommit) == result.HeadCommit {
		result.Check, result.LeftBehind = facts.Check, facts.LeftBehind
	}
	facts.setDelivery(result)
	if err := tx.SetRunFacts(ctx, row.ID, row.EventCount, jsonx.Encode(facts)); err != nil {
		return err
	}
	if on, err = issue.RecordDelivery(ctx, tx, on, result); err != nil {
		return err
	}
	if err := updateDeliveryNotice(ctx, tx, on, result); err != nil {
		return err
	}
	tx.Notify(store.TopicRuns) // a run on a dependent issue may be waiting for this branch
	claimedDone := row.Report == ReportDone && row.Status == enum.RunSucceeded
	if !lacking || !result.Mergeable() || on.Status != enum.IssueInReview || !claimedDone {
		return issue.NotifyIfStillInReview(ctx, tx, on)
	}
	if waits, err := tx.WaitsForPerson(ctx, on.ID); waits || err != nil {
		return err
	}
	return issue.Move(ctx, tx, actor, on, enum.IssueDone)
}

// IsOutdated reports whether a run delivered head, and a later one has delivered another commit since.
func IsOutdated(ctx context.Context, q *db.Queries, issueID, head string) (bool, error) {
	rows, err := q.ListLastStandardRuns(ctx, issueID)
	newer := false
	for _, row := range rows {
		switch facts, err := factsOf(row); {
		case err != nil:
			return false, err
		case ptr.Value(facts.Delivery) != wire.DeliveryPushed:
		case ptr.Value(facts.HeadCommit) == head:
			return newer, nil
		default:
			newer = true
		}
	}
	return false, err
}
