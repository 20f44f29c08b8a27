package pull

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

const (
	// overlap is how far each reading goes back before the last one, since a forge's lists may lag.
	overlap = time.Minute
	// commentBytes is the size at which the rest of the feedback goes into another of the issue's comments.
	commentBytes = 32 << 10
)

// remark is a review or a comment, as a review with no verdict.
type remark struct {
	forge.Review
	key string
}

// isFeedback is false for Belay's own words, and for an approval that asks for nothing.
func (r remark) isFeedback() bool {
	if forge.IsMarked(r.Body) {
		return false
	}
	return len(r.Lines) > 0 || r.Verdict == forge.ChangesRequested || r.Verdict != forge.Approved && strings.TrimSpace(r.Body) != ""
}

// trustsHere is trusts for the link's own issue or pull request. It is false if the forge does not tell, and then notes the user
// in unknown. The account that opened a pull request may steer it, as its owner could in Belay.
func (w *work) trustsHere(ctx context.Context, user forge.User) (bool, error) {
	if w.role() == issue.LinkPull && !user.Bot && strings.EqualFold(user.Login, w.login) {
		return true, nil
	}
	trusted, err := w.trusts(ctx, user)
	if !forge.Is(err, forge.Forbidden) {
		return trusted, err
	}
	if w.role() == issue.LinkPull && w.reviewers == nil {
		logins, err := w.client.WritingReviewers(ctx, w.repo, w.Number)
		if err != nil {
			return false, err
		}
		w.reviewers = &logins
	}
	if w.writers[user.Login] = slices.Contains(ptr.Value(w.reviewers), user.Login); !w.writers[user.Login] {
		w.unknown = user.Login
	}
	return w.writers[user.Login], nil
}

// tellOfUnknown raises a notice that a comment was not passed on for want of knowing its author's permission.
func (w *work) tellOfUnknown(ctx context.Context, tx *store.Tx) error {
	if w.unknown == "" {
		return nil
	}
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: w.CompanyID, Kind: notice.Forge, SubjectID: w.unknownSubject(), IssueID: w.IssueID,
		Title: fmt.Sprintf("%s has a comment on its pull request that the agent was not given: %s", w.issue.Identifier, w.issue.Title),
		Detail: fmt.Sprintf("The forge does not tell %s whether %s can write to %s. Read it on #%d, and pass on what the agent should do.",
			w.login, w.unknown, w.Repository, w.Number),
		Command: fmt.Sprintf(`belay issue comment %s "…" --resume`, w.issue.Identifier),
	})
}

func (l *link) unknownSubject() string { return l.ID + "/unknown" }

// readFeedback gives the agent all that trusted people have said on the pull request since the last reading, as one follow-up.
func (w *work) readFeedback(ctx context.Context, pull forge.Pull) error {
	if w.Read.covers(pull.UpdatedAt) {
		return nil
	}
	began := time.Now()
	remarks, err := w.newRemarks(ctx)
	if err != nil {
		return err
	}
	return w.update(ctx, func(ctx context.Context, tx *store.Tx) error {
		w.Read = w.Read.next(pull.UpdatedAt, began)
		if err := w.tellOfUnknown(ctx, tx); err != nil {
			return err
		}
		var sections []string
		for _, r := range remarks {
			told, err := w.takeRemark(ctx, tx, r)
			if err != nil {
				return err
			}
			sections = append(sections, told...)
		}
		if len(sections) == 0 {
			return nil
		}
		lead := fmt.Sprintf("Trusted people on %s have responded to your pull request #%d. Act on what they say. "+
			"Your summary is posted there.", w.Repository, w.Number)
		if slices.ContainsFunc(remarks, func(r remark) bool { return len(r.Lines) > 0 }) {
			lead += " Answer each line comment with " + review.AnswerTool + ", also where you disagree."
		}
		w.CI.Rounds, w.Conflict.Rounds = 0, 0
		if err := notice.Clear(ctx, tx, w.roundsSubject(), notice.Forge); err != nil {
			return err
		}
		return followUp(ctx, tx, w.issue, append([]string{lead}, sections...)...)
	})
}

func (w *work) newRemarks(ctx context.Context) (fresh []remark, err error) {
	var since time.Time
	if !w.Read.UpdatedAt.IsZero() {
		since = w.Read.UpdatedAt.Add(-overlap)
	}
	comments, err := w.client.Comments(ctx, w.repo, w.Number, since)
	if err != nil {
		return nil, err
	}
	reviews, err := w.client.Reviews(ctx, w.repo, w.Number)
	if err != nil {
		return nil, err
	}
	var all []remark
	for _, c := range comments {
		all = append(all, remark{forge.Review{Comment: c}, w.key("comment", c.ID)})
	}
	for _, r := range reviews {
		r.Lines = slices.DeleteFunc(r.Lines, func(line forge.LineComment) bool { return forge.IsMarked(line.Body) })
		all = append(all, remark{r, w.key("review", r.ID)})
	}
	for _, r := range slices.DeleteFunc(all, func(r remark) bool { return !r.isFeedback() }) {
		seen, err := w.service.Store.HasForgeEvent(ctx, w.CompanyID, r.key)
		if err != nil {
			return nil, err
		} else if seen {
			continue
		}
		if trusted, err := w.trustsHere(ctx, r.Author); err != nil {
			return nil, err
		} else if trusted {
			fresh = append(fresh, r)
		}
	}
	slices.SortStableFunc(fresh, func(a, b remark) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return fresh, nil
}

// takeRemark marks a remark as acted on, stores its line comments, and returns it as the agent reads it.
func (w *work) takeRemark(ctx context.Context, tx *store.Tx, r remark) (sections []string, _ error) {
	if inserted, err := tx.InsertForgeEvent(ctx, w.CompanyID, r.key); inserted == 0 || err != nil {
		return nil, err
	}
	did := r.Author.Login + " wrote"
	if r.Verdict == forge.ChangesRequested {
		did = r.Author.Login + " asks for changes"
	}
	if body := visible(r.Body); strings.TrimSpace(body) != "" {
		sections = append(sections, did+":\n\n"+stringx.Fence(body))
	} else if r.Verdict == forge.ChangesRequested {
		sections = append(sections, did+".")
	}
	for _, line := range r.Lines {
		section, err := review.AddLineComment(ctx, tx, db.LineComment{
			IssueID: w.IssueID, Author: r.Author.Login, CommitID: line.Commit, Path: line.Path, Line: line.Line, StartLine: line.StartLine,
			OldSide: line.Old, Quote: line.Hunk, Body: visible(line.Body),
			LinkID: w.ID, ForgeID: line.ID, ForgeThreadID: line.ThreadID, URL: line.URL, ReplyDue: true,
		})
		if err != nil {
			return nil, err
		}
		sections = append(sections, section)
	}
	return sections, nil
}

// followUp adds the sections to the issue as comments that its agent must see, and has the agent go on.
func followUp(ctx context.Context, tx *store.Tx, on db.Issue, sections ...string) error {
	for len(sections) > 0 {
		count, size := 0, 0
		for ; count < len(sections) && size < commentBytes; count++ {
			size += len(sections[count])
		}
		if _, err := issue.PostUnread(ctx, tx, on, stringx.Storable(paragraphs(sections[:count]...))); err != nil {
			return err
		}
		sections = sections[count:]
	}
	progress, err := tx.GetIssueProgress(ctx, on.ID)
	switch {
	case err != nil || on.AssigneeAgentID == nil || on.Status == enum.IssueBacklog || on.Status == enum.IssueCancelled:
		return err
	case progress.Working && !on.Status.Closed():
		return wake.Assignee(ctx, tx, control.System, on, wake.Comment)
	}
	resume := issue.Patch{Steering: issue.Steering{Resume: true}}
	if on.WorkMode == enum.ModeAsk {
		resume.WorkMode = new(enum.ModeStandard)
	}
	_, err = issue.ApplyPatch(ctx, tx, control.System, on, resume)
	return err
}
