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

// Notify raises a notice about an issue. In state, which is Belay's words, the issue is the subject of the sentence.
func Notify(ctx context.Context, tx *store.Tx, on db.Issue, kind notice.Kind, state, detail string) error {
	command := `belay issue comment %s "…" --resume`
	switch kind {
	case notice.Review:
		command = "belay issue edit %s --status done"
	case notice.Undelivered:
		command = "belay issue deliver %s"
	case notice.NoRunner:
		command = "belay run show %s"
	}
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: on.CompanyID, Kind: kind, SubjectID: on.ID, IssueID: on.ID,
		Title: fmt.Sprintf("%s %s: %s", on.Identifier, state, on.Title), Detail: detail, Command: fmt.Sprintf(command, on.Identifier),
	})
}

// NotifyBlocked says that an issue cannot go on without a person, for the reason in its last comment.
func NotifyBlocked(ctx context.Context, tx *store.Tx, on db.Issue) error {
	reason, err := lastWord(ctx, tx, on)
	if err == nil {
		err = notice.Clear(ctx, tx, on.ID, notice.Blocked)
	}
	if err != nil {
		return err
	}
	return Notify(ctx, tx, on, notice.Blocked, "is blocked", reason)
}

// tellIfInReview leaves out an issue whose question, approval or undelivered work is in the inbox already.
func tellIfInReview(ctx context.Context, tx *store.Tx, on db.Issue) error {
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
	summary, err := lastWord(ctx, tx, on)
	if err != nil {
		return err
	}
	state := "is ready for review"
	if result := CheckResultOf(on); on.Branch != nil || result.Status != CheckNotRun {
		state += " (check " + result.InWords() + ")"
	}
	return Notify(ctx, tx, on, notice.Review, state, summary)
}

func lastWord(ctx context.Context, tx *store.Tx, on db.Issue) (string, error) {
	latest, err := tx.ListLatestComments(ctx, on.ID, store.LastID, 1)
	if len(latest) == 0 {
		return "", err
	}
	return latest[0].Body, err
}

// tellOfNew tells of an issue that waits for a person from its start.
func tellOfNew(ctx context.Context, tx *store.Tx, actor control.Actor, on db.Issue) error {
	if on.Status != enum.IssueBlocked || !actor.IsAgent() {
		return tellIfInReview(ctx, tx, on)
	}
	if waits, err := tx.HasOpenBlockers(ctx, on.ID); waits || err != nil {
		return err
	}
	return Notify(ctx, tx, on, notice.Blocked, "is blocked", on.Description)
}

// tellOfStatus brings the inbox up to date with an issue's new status.
func tellOfStatus(ctx context.Context, tx *store.Tx, actor control.Actor, from enum.IssueStatus, on db.Issue) error {
	var settled []notice.Kind
	if from == enum.IssueInReview || from == enum.IssueBlocked {
		settled = append(settled, notice.Review, notice.Blocked)
	}
	if actor.Type == control.ActorUser || on.Status.Closed() {
		settled = append(settled, notice.ChainStopped)
	}
	if on.Status == enum.IssueCancelled {
		settled = append(settled, notice.Undelivered)
	}
	if err := notice.Clear(ctx, tx, on.ID, settled...); err != nil {
		return err
	}
	return tellIfInReview(ctx, tx, on)
}

// tellOfInteraction keeps an interaction in the inbox while it is pending. If its end starts no run,
// the issue itself now waits for review.
func tellOfInteraction(ctx context.Context, tx *store.Tx, asked Interaction) error {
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

// NotifyIfStillInReview is for an issue whose question or approval has ended.
func NotifyIfStillInReview(ctx context.Context, tx *store.Tx, on db.Issue) error {
	progress, err := tx.GetIssueProgress(ctx, on.ID)
	if err != nil || progress.Working {
		return err
	}
	return tellIfInReview(ctx, tx, on)
}

func cancelInteractions(ctx context.Context, tx *store.Tx, issueID string) error {
	if err := tx.CancelPendingInteractions(ctx, issueID, tx.Now); err != nil {
		return err
	}
	return notice.ClearOnIssue(ctx, tx, issueID, notice.Question)
}
