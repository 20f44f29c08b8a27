package pull

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

const (
	// maxStandInReplies is how many threads that the agent did not answer get its summary in place of an answer.
	maxStandInReplies = 10
	maxStandInBytes   = 1000
)

// sendAnswers sends the agent's answers to their threads, and then the summary of its last run.
func (w *work) sendAnswers(ctx context.Context) error {
	s := w.service
	last, err := s.Store.GetLastStandardRun(ctx, w.IssueID)
	if err != nil || last.ID == w.ReportedRunID || last.Summary == "" {
		return err
	}
	due, err := s.Store.ListDueReplies(ctx, w.IssueID, w.ID)
	if err != nil {
		return err
	}
	// A comment from after the run's start waits for the next run, unless this one has answered it.
	due = slices.DeleteFunc(due, func(c db.LineComment) bool { return c.Answer == "" && c.CreatedAt > last.StartedAt })
	answered, standIns := map[int64]bool{}, 0
	for _, c := range due {
		answered[c.ForgeThreadID] = answered[c.ForgeThreadID] || c.Answer != ""
	}
	for _, c := range due {
		text := inert(c.Answer)
		if text == "" && !answered[c.ForgeThreadID] && standIns < maxStandInReplies {
			answered[c.ForgeThreadID], standIns = true, standIns+1
			text = paragraphs("The agent gave no answer to this comment in particular. Its summary:",
				inert(stringx.Clip(last.Summary, maxStandInBytes)))
		}
		if err := w.reply(ctx, c, text); err != nil {
			return err
		}
	}
	question, err := w.pendingQuestion(ctx)
	if err != nil {
		return err
	}
	if _, err := w.comment(ctx, w.subject(), w.Number, w.ID+" "+last.ID, paragraphs(inert(last.Summary), question)); err != nil {
		return err
	}
	return w.record(ctx, func() { w.ReportedRunID = last.ID })
}

// reply sends text, if there is any, to a comment's thread. A thread that was deleted or locked gets none.
func (w *work) reply(ctx context.Context, c db.LineComment, text string) (err error) {
	to := forge.LineComment{
		ID: c.ForgeID, ThreadID: c.ForgeThreadID, Commit: c.CommitID,
		Place: forge.Place{Path: c.Path, Line: c.Line, StartLine: c.StartLine, Old: c.OldSide},
	}
	if text != "" {
		_, err = w.once(ctx, write{
			action: "replied", id: c.ID, subject: w.subject(), find: w.findInReviews,
			send: func(ctx context.Context, marker string) (posted, error) {
				return posted{URL: c.URL}, w.client.Reply(ctx, w.repo, w.Number, to, marker+"\n"+text)
			},
		})
	}
	if err != nil && !forge.Is(err, forge.NotFound) {
		return err
	}
	return w.update(ctx, func(ctx context.Context, tx *store.Tx) error { return tx.MarkReplied(ctx, c.ID) })
}

// findInReviews finds a review or a reply by its marker.
func (w *work) findInReviews(ctx context.Context, marker string, _ time.Time) (*posted, error) {
	reviews, err := w.client.Reviews(ctx, w.repo, w.Number)
	marked := func(line forge.LineComment) bool { return strings.HasPrefix(line.Body, marker) }
	for _, r := range reviews {
		if strings.HasPrefix(r.Body, marker) || slices.ContainsFunc(r.Lines, marked) {
			return &posted{ID: r.ID, URL: r.URL}, nil
		}
	}
	return nil, err
}

// pendingQuestion returns the agent's newest open question as a forge shows it, or "".
func (w *work) pendingQuestion(ctx context.Context) (string, error) {
	latest, err := w.service.Store.ListLatestInteractions(ctx, w.IssueID, 1)
	if err != nil || len(latest) == 0 || latest[0].Status != enum.InteractionPending {
		return "", err
	}
	asked, err := issue.ViewInteraction(latest[0])
	return "The agent asks:\n\n" + stringx.Fence(asked.InWords()), err
}
