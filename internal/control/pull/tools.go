package pull

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

const (
	maxReviewLines = 50
	// The limits on one page of a conversation.
	threadPageComments = 30
	threadPageBytes    = 16 << 10
)

var errNoLink = fault.New(fault.Conflict, "this task has nothing on a forge for that now; go on without it")

// changeLink changes an issue's active link in a role, and has the poller look at it.
func changeLink(ctx context.Context, tx *store.Tx, on db.Issue, role issue.LinkRole, change func(*link) error) error {
	l, err := newestLink(ctx, tx.Queries, on.ID, role)
	if err != nil {
		return err
	}
	if !l.Active {
		return errNoLink
	}
	if err := change(&l); err != nil {
		return err
	}
	if err := l.save(ctx, tx); err != nil {
		return err
	}
	return issue.TellForge(ctx, tx, on)
}

// Describe stores the agent's own title and body for the issue's pull request.
func Describe(ctx context.Context, tx *store.Tx, on db.Issue, text forge.Text) (err error) {
	if text.Title != "" {
		if text.Title, err = control.Name("title", text.Title); err != nil {
			return err
		}
	}
	return changeLink(ctx, tx, on, issue.LinkPull, func(l *link) error {
		l.Description.Title, l.Description.Body, l.Description.Revised = inertLine(text.Title), text.Body, true
		return nil
	})
}

// SetNote stores what the comment on the forge's issue says while the agent works.
func SetNote(ctx context.Context, tx *store.Tx, on db.Issue, note string) error {
	return changeLink(ctx, tx, on, issue.LinkSource, func(l *link) error {
		l.Note = note
		return nil
	})
}

// AddReviewLine adds a comment to the review that the issue is. It replaces one on the same place.
func AddReviewLine(ctx context.Context, tx *store.Tx, on db.Issue, line forge.LineComment) error {
	return changeLink(ctx, tx, on, issue.LinkReview, func(l *link) error {
		l.ReviewLines = slices.DeleteFunc(l.ReviewLines, func(other forge.LineComment) bool { return other.Place == line.Place })
		if l.ReviewLines = append(l.ReviewLines, line); len(l.ReviewLines) > maxReviewLines {
			return fault.New(fault.LimitReached, "a review has at most %d line comments; put the rest in your summary", maxReviewLines)
		}
		return nil
	})
}

// openLink signs in for the issue's newest link that has a number, in the first of the roles that has one.
func (s *Service) openLink(ctx context.Context, issueID string, roles ...issue.LinkRole) (w *work, err error) {
	w = &work{account: account{service: s}}
	if w.issue, err = s.Store.GetIssue(ctx, issueID); err != nil {
		return nil, err
	}
	for _, role := range roles {
		if w.link, err = newestLink(ctx, s.Store.Queries, issueID, role); err != nil {
			return nil, err
		}
		if w.Number != 0 && w.ForgeID != nil {
			return w, w.connect(ctx)
		}
	}
	return nil, errNoLink
}

// CheckReviewLine refuses a place that the pull request does not show, since a forge refuses the whole review for one. If the
// forge cannot tell, or the pull request has moved on, the place passes.
func (s *Service) CheckReviewLine(ctx context.Context, issueID string, at forge.Place) error {
	w, err := s.openLink(ctx, issueID, issue.LinkReview)
	if err != nil {
		return err
	}
	diff, diffErr := w.client.Diff(ctx, w.repo, w.Number)
	pull, pullErr := w.client.Pull(ctx, w.repo, w.Number)
	ranges, first := linesInDiff(diff, at.Path, at.Old), cmp.Or(at.StartLine, at.Line)
	switch {
	case first > at.Line:
		return fault.New(fault.Invalid, "startLine must not come after line")
	case diffErr != nil || pullErr != nil || pull.HeadCommit != w.ReviewCommit:
	case len(ranges) == 0:
		return fault.New(fault.Invalid, "path: the pull request shows no lines of that file on that side; put the remark in your summary")
	case !slices.ContainsFunc(ranges, func(r lineRange) bool { return r.first <= first && at.Line <= r.last }):
		return fault.New(fault.Invalid, "line: the pull request shows only these lines of that file, so choose within one range: %s",
			stringx.Clip(fmt.Sprint(ranges), maxProblemBytes))
	}
	return nil
}

// Thread is a page of the conversation on a forge's issue or pull request.
type Thread struct {
	URL      string          `json:"url"`
	Comments []ThreadComment `json:"comments"`
	// LeftOut counts the comments on this page that are by bots, or by people who cannot write to the repository.
	LeftOut int `json:"leftOut,omitempty"`
	// Before, if set, asks for the page before this one.
	Before int64 `json:"before,omitempty"`
}

// ThreadComment is one comment of a Thread.
type ThreadComment struct {
	Author string    `json:"author"`
	At     time.Time `json:"at"`
	Body   string    `json:"body"`
}

// ReadThread returns the newest comments before the one with that id, or the newest of all for 0. It has only those of trusted people.
func (s *Service) ReadThread(ctx context.Context, issueID string, roles []issue.LinkRole, before int64) (page Thread, err error) {
	w, err := s.openLink(ctx, issueID, roles...)
	if err != nil {
		return page, err
	}
	page = Thread{URL: fmt.Sprintf("%s/%s/issues/%d", w.forge.URL, w.Repository, w.Number), Comments: []ThreadComment{}}
	comments, err := w.client.Comments(ctx, w.repo, w.Number, time.Time{})
	if err != nil {
		return page, w.asFault(ctx, err)
	}
	comments = slices.DeleteFunc(comments, func(c forge.Comment) bool { return before != 0 && c.ID >= before || forge.IsMarked(c.Body) })
	room := threadPageBytes
	for i, c := range slices.Backward(comments) {
		if room <= 0 || len(page.Comments)+page.LeftOut == threadPageComments {
			page.Before = comments[i+1].ID
			break
		}
		trusted, err := w.trustsHere(ctx, c.Author)
		if err != nil {
			return page, w.asFault(ctx, err)
		}
		if !trusted {
			page.LeftOut++
			continue
		}
		room -= len(c.Body)
		page.Comments = append(page.Comments, ThreadComment{c.Author.Login, c.CreatedAt, visible(c.Body)})
	}
	slices.Reverse(page.Comments)
	return page, nil
}
