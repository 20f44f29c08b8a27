package review

import (
	"cmp"
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const (
	// maxDraftBytes bounds one person's drafts on an issue, so that one prompt holds them all. Each is counted with draftFrameBytes
	// for the words around it.
	maxDraftBytes   = 96 << 10
	draftFrameBytes = 200
	maxRangeLines   = 1000
)

// DraftText is what a draft says.
type DraftText struct {
	Body string `json:"body" minLength:"1" maxLength:"8000" doc:"Markdown"`
}

// NewDraft is a comment on a line, a range of lines or a whole file of a diff.
type NewDraft struct {
	Diff      string `json:"diff" maxLength:"400" doc:"The diff's id"`
	Path      string `json:"path" minLength:"1" maxLength:"16384"`
	Line      int    `json:"line,omitempty" minimum:"0" doc:"The last line of a range. Without one, the comment is on the whole file"`
	StartLine int    `json:"startLine,omitempty" minimum:"0" doc:"The first line of a range"`
	Old       bool   `json:"old,omitempty" doc:"The lines are counted in the old version"`
	DraftText
}

// AddDraft stores a comment that only its author sees, until they send their review. A runner quotes its lines.
func (s *Service) AddDraft(ctx context.Context, actor control.Actor, id string, in NewDraft) (none ReviewComment, err error) {
	w, diff, err := s.openDiff(ctx, actor, id, in.Diff)
	if err != nil {
		return none, err
	}
	lines := wire.LineRange{Path: in.Path, Old: in.Old, First: cmp.Or(in.StartLine, in.Line), Last: in.Line}
	if lines.First > lines.Last || lines.Last-lines.First >= maxRangeLines {
		return none, fault.New(fault.Invalid, "startLine: a range starts at or before its last line, and has at most %d", maxRangeLines)
	}
	quoted, err := s.read(ctx, w, wire.ReadJob{Trees: diff, Quote: &lines})
	if err != nil {
		return none, err
	}
	return change(ctx, s, actor, id, func(ctx context.Context, tx *store.Tx, on db.Issue) (ReviewComment, error) {
		return saveDraft(ctx, tx, db.DraftComment{
			ID: store.NewID(), IssueID: on.ID, UserID: actor.UserID, CommitID: diff.Head, BlobID: quoted.Blob, Path: in.Path,
			Line: int64(lines.Last), StartLine: int64(lines.First), OldSide: in.Old, Quote: stringx.Storable(clipQuote(quoted.Quote)),
			Body: in.Body, CreatedAt: tx.Now, PlaceInWords: stringx.Storable(draftPlace(lines, diff.Head, quoted.Source)),
		})
	})
}

func saveDraft(ctx context.Context, tx *store.Tx, row db.DraftComment) (none ReviewComment, err error) {
	if strings.TrimSpace(row.Body) == "" {
		return none, fault.New(fault.Invalid, "body: write something")
	}
	if err := tx.SaveDraftComment(ctx, db.SaveDraftCommentParams(row)); err != nil {
		return none, err
	}
	drafts, err := tx.ListDraftComments(ctx, row.IssueID, row.UserID)
	size := 0
	for _, draft := range drafts {
		size += len(draft.PlaceInWords) + len(draft.Quote) + len(draft.Body) + draftFrameBytes
	}
	if size > maxDraftBytes {
		return none, fault.New(fault.Conflict, "your review is as long as one prompt can be; send it, and put the rest in another")
	}
	return viewDraft(row), err
}

func findDraft(ctx context.Context, q *db.Queries, actor control.Actor, issueID, draftID string) (db.DraftComment, error) {
	row, err := q.GetDraftComment(ctx, issueID, actor.UserID, control.CleanID(draftID))
	if store.IsNoRows(err) {
		return row, control.NotFound("draft")
	}
	return row, err
}

// GetDraft returns one of the caller's drafts.
func (s *Service) GetDraft(ctx context.Context, actor control.Actor, id, draftID string) (ReviewComment, error) {
	on, _, err := issue.Find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return ReviewComment{}, err
	}
	row, err := findDraft(ctx, s.Store.Queries, actor, on.ID, draftID)
	return viewDraft(row), err
}

// UpdateDraft changes what one of the caller's drafts says.
func (s *Service) UpdateDraft(ctx context.Context, actor control.Actor, id, draftID string, in DraftText) (ReviewComment, error) {
	return change(ctx, s, actor, id, func(ctx context.Context, tx *store.Tx, on db.Issue) (ReviewComment, error) {
		row, err := findDraft(ctx, tx.Queries, actor, on.ID, draftID)
		if err != nil {
			return ReviewComment{}, err
		}
		row.Body = in.Body
		return saveDraft(ctx, tx, row)
	})
}

// DeleteDraft removes one of the caller's drafts.
func (s *Service) DeleteDraft(ctx context.Context, actor control.Actor, id, draftID string) (ReviewComment, error) {
	return change(ctx, s, actor, id, func(ctx context.Context, tx *store.Tx, on db.Issue) (ReviewComment, error) {
		row, err := findDraft(ctx, tx.Queries, actor, on.ID, draftID)
		if err != nil {
			return ReviewComment{}, err
		}
		return viewDraft(row), tx.DeleteDraftComment(ctx, row.ID)
	})
}
