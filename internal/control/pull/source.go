package pull

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// syncSource keeps the one comment on a forge's issue up to date, until the task is merged or cancelled.
func (w *work) syncSource(ctx context.Context) error {
	shown := w.issue
	if !w.Silent {
		if err := w.connectToWrite(ctx); err != nil {
			return err
		}
		text, err := w.progress(ctx)
		if err == nil {
			err = w.keepComment(ctx, text)
		}
		if err != nil {
			return err
		}
	}
	if !isOver(shown) {
		return nil
	}
	return w.update(ctx, func(ctx context.Context, tx *store.Tx) error {
		if !isOver(w.issue) {
			return nil
		}
		return w.deactivate(ctx, tx)
	})
}

// isOver reports whether a new request on the forge's issue starts a new task.
func isOver(on db.Issue) bool {
	return on.Status == enum.IssueCancelled || on.Status == enum.IssueDone && on.Merged != ""
}

// progress is the text of the comment.
func (w *work) progress(ctx context.Context) (string, error) {
	on, pull := w.issue, issue.ForgeOf(w.issue).PullRequest
	state, detail := statusInWords(on.Status), ""
	switch {
	case on.Merged != "" && on.Status == enum.IssueDone:
		state = "is merged"
	case on.Status == enum.IssueTodo || on.Status == enum.IssueInProgress:
		state, detail = "is being worked on", inert(w.Note)
		if working, err := w.isWorking(ctx); err != nil {
			return "", err
		} else if !working {
			state = "is on hold"
		}
	case on.Status != enum.IssueCancelled && (on.Status != enum.IssueDone || on.HeadCommit == nil):
		last, err := w.service.Store.GetLastStandardRun(ctx, on.ID)
		if err != nil && !store.IsNoRows(err) {
			return "", err
		}
		question, err := w.pendingQuestion(ctx)
		if err != nil {
			return "", err
		}
		detail = paragraphs(inert(last.Summary), question)
		if w.forge.AgentID != nil && w.owner == "" {
			detail = paragraphs(detail, fmt.Sprintf("To go on, mention `@%s` here. That takes write permission.", mentionOf(w.forge, w.login)))
		}
	}
	text := fmt.Sprintf("**Belay:** the task %s %s.", on.Identifier, state)
	if pull != nil && pull.Number != 0 {
		text += fmt.Sprintf(" Its pull request is #%d.", pull.Number)
	} else if pull != nil && pull.Problem != "" {
		text += " Its pull request could not be opened yet, and Belay's inbox says why."
	}
	return paragraphs(text, detail), nil
}
