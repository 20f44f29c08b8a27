package issue

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Notify raises a notice about an issue. state is a phrase such as "is blocked", which follows the issue's identifier in the
// notice's title. It must be text written by Belay, not by a user or an agent.
func Notify(ctx context.Context, tx *store.Tx, on db.Issue, kind notice.Kind, state, detail string) error {
	var command string
	switch kind {
	case notice.Review:
		command = "belay issue edit %s --status done"
	case notice.Undelivered:
		command = "belay issue deliver %s"
	case notice.NoRunner:
		command = "belay run show %s"
	default:
		command = `belay issue comment %s "…" --resume`
	}
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: on.CompanyID, Kind: kind, SubjectID: on.ID, IssueID: on.ID,
		Title: fmt.Sprintf("%s %s: %s", on.Identifier, state, on.Title), Detail: detail, Command: fmt.Sprintf(command, on.Identifier),
	})
}

// NotifyBlocked raises a notice that an issue cannot continue without a person. The issue's last comment is given as the reason.
func NotifyBlocked(ctx context.Context, tx *store.Tx, on db.Issue) error {
	reason, err := lastCommentBody(ctx, tx, on)
	if err == nil {
		err = notice.Clear(ctx, tx, on.ID, notice.Blocked)
	}
	if err != nil {
		return err
	}
	return Notify(ctx, tx, on, notice.Blocked, "is blocked", reason)
}

// notifyIfInReview raises a review notice for an issue that is in review, unless the inbox already has a question, an
// approval or undelivered work for it.
func notifyIfInReview(ctx context.Context, tx *store.Tx, on db.Issue) error {
	if on.Status != enum.IssueInReview {
		return nil
	}
	if told, err := tx.WaitsForPerson(ctx, on.ID); told || err != nil {
		return err
	}
	undelivered := db.ListNoticesParams{CompanyID: on.CompanyID, IssueID: on.ID, Kind: string(notice.Undelivered), Max: 10}
	notices, err := tx.ListNotices(ctx, undelivered)
	if err != nil || slices.ContainsFunc(notices, func(n db.Notice) bool { return n.SubjectID == on.ID }) {
		return err
	}
	summary, err := lastCommentBody(ctx, tx, on)
	if err != nil {
		return err
	}
	state := "is ready for review"
	if result := CheckResultOf(on); on.Branch != nil || result.Status != CheckNotRun {
		state += " (check " + result.InWords() + ")"
	}
	return Notify(ctx, tx, on, notice.Review, state, summary)
}

func lastCommentBody(ctx context.Context, tx *store.Tx, on db.Issue) (string, error) {
	latest, err := tx.ListLatestComments(ctx, on.ID, store.LastID, 1)
	if len(latest) == 0 {
		return "", err
	}
	return latest[0].Body, err
}

// notifyOfNew raises a notice for a new issue that needs a person from the start: it is in review, or an agent created it as
// blocked with no open blockers.
func notifyOfNew(ctx context.Context, tx *store.Tx, actor control.Actor, on db.Issue) error {
	if on.Status != enum.IssueBlocked || !actor.IsAgent() {
		return notifyIfInReview(ctx, tx, on)
	}
	if waits, err := tx.HasOpenBlockers(ctx, on.ID); waits || err != nil {
		return err
	}
	return Notify(ctx, tx, on, notice.Blocked, "is blocked", on.Description)
}

// updateStatusNotices clears and raises notices to match an issue's new status.
func updateStatusNotices(ctx context.Context, tx *store.Tx, actor control.Actor, from enum.IssueStatus, on db.Issue) error {
	if err := keepWorkInReview(ctx, tx, from, on); err != nil {
		return err
	}
	var resolved []notice.Kind
	if from == enum.IssueInReview || from == enum.IssueBlocked {
		resolved = append(resolved, notice.Review, notice.Blocked, notice.Pick)
	}
	if actor.Type == control.ActorUser || on.Status.Closed() {
		resolved = append(resolved, notice.ChainStopped)
	}
	if on.Status == enum.IssueCancelled {
		resolved = append(resolved, notice.Undelivered)
	}
	if err := notice.Clear(ctx, tx, on.ID, resolved...); err != nil {
		return err
	}
	if err := updateReadyNotices(ctx, tx, from, on); err != nil {
		return err
	}
	return notifyIfInReview(ctx, tx, on)
}

// updateInteractionNotice raises a notice for a pending interaction, and clears the notice once the interaction is resolved.
// If resolving it starts no run and the issue is in review, a review notice is raised instead.
func updateInteractionNotice(ctx context.Context, tx *store.Tx, asked Interaction) error {
	on, err := tx.GetIssue(ctx, asked.IssueID)
	if err != nil {
		return err
	}
	if asked.Status == enum.InteractionPending {
		command := "belay issue accept " + on.Identifier
		if asked.Kind == KindQuestions {
			command = "belay issue answer " + on.Identifier + " QUESTION=ANSWER"
		}
		return notice.Raise(ctx, tx, notice.Draft{
			CompanyID: on.CompanyID, Kind: notice.Question, SubjectID: asked.ID, IssueID: on.ID,
			Title: fmt.Sprintf("%s has a question: %s", on.Identifier, on.Title), Detail: asked.InWords(), Command: command,
		})
	}
	if err := notice.Clear(ctx, tx, asked.ID, notice.Question); err != nil {
		return err
	}
	return NotifyIfStillInReview(ctx, tx, on)
}

// NotifyIfStillInReview raises a review notice if the issue is in review and no run is live or about to start. It is called
// after a question or an approval is resolved, and after a late delivery.
func NotifyIfStillInReview(ctx context.Context, tx *store.Tx, on db.Issue) error {
	progress, err := tx.GetIssueProgress(ctx, on.ID)
	if err != nil || progress.Working {
		return err
	}
	return notifyIfInReview(ctx, tx, on)
}

func cancelInteractions(ctx context.Context, tx *store.Tx, issueID string) error {
	if err := tx.CancelPendingInteractions(ctx, issueID, tx.Now); err != nil {
		return err
	}
	return notice.ClearOnIssue(ctx, tx, issueID, notice.Question)
}
