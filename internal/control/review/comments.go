package review

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// ReviewComment is a line comment, from the console or a forge, or a draft of one.
//
//nolint:revive // the name is that of its schema, and Comment is taken
type ReviewComment struct {
	ID        string    `json:"id"`
	Number    int64     `json:"number,omitempty" doc:"By which the agent answers it. A draft has none"`
	Draft     bool      `json:"draft" doc:"It is not sent yet, and only the caller sees it"`
	Author    string    `json:"author,omitempty" doc:"A person's name, or their login on the forge"`
	Commit    string    `json:"commit" doc:"The branch's tip when it was made"`
	Path      string    `json:"path"`
	StartLine int64     `json:"startLine"`
	Line      int64     `json:"line" doc:"In the diff on which it was made; a later diff says where it is now. 0 for a whole file"`
	Old       bool      `json:"old" doc:"The lines are counted in the old version"`
	Quote     string    `json:"quote" doc:"Those lines. From a forge, the hunk that ends with them"`
	Body      string    `json:"body"`
	Answer    string    `json:"answer,omitempty" doc:"The agent's"`
	URL       string    `json:"url,omitempty" doc:"Its address on the forge, if it is from one"`
	CommentID string    `json:"commentId,omitempty" doc:"The issue's comment with which it was sent, unless it is from a forge"`
	CreatedAt time.Time `json:"createdAt"`

	blobID string
}

func viewLineComment(row db.LineComment) ReviewComment {
	return ReviewComment{
		ID: row.ID, Number: row.Number, Author: row.Author, Commit: row.CommitID, Path: row.Path, StartLine: cmp.Or(row.StartLine, row.Line),
		Line: row.Line, Old: row.OldSide, Quote: row.Quote, Body: row.Body, Answer: row.Answer, URL: row.URL,
		CreatedAt: store.Time(row.CreatedAt), CommentID: row.CommentID, blobID: row.BlobID,
	}
}

func lineCommentOf(row db.DraftComment, author string) db.LineComment {
	return db.LineComment{
		ID: row.ID, IssueID: row.IssueID, Author: author, CommitID: row.CommitID, BlobID: row.BlobID, Path: row.Path, Line: row.Line,
		StartLine: row.StartLine, OldSide: row.OldSide, Quote: row.Quote, Body: row.Body, CreatedAt: row.CreatedAt,
	}
}

func viewDraft(row db.DraftComment) ReviewComment {
	comment := viewLineComment(lineCommentOf(row, ""))
	comment.Draft = true
	return comment
}

// LineComments returns an issue's line comments, oldest first, and then the caller's drafts.
func (s *Service) LineComments(ctx context.Context, actor control.Actor, id string) ([]ReviewComment, error) {
	on, _, err := issue.Find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return nil, err
	}
	return s.commentsOn(ctx, actor, on.ID)
}

func (s *Service) commentsOn(ctx context.Context, actor control.Actor, issueID string) ([]ReviewComment, error) {
	sent, err := s.Store.ListLineComments(ctx, issueID)
	if err != nil {
		return nil, err
	}
	drafts, err := s.Store.ListDraftComments(ctx, issueID, actor.UserID)
	comments := []ReviewComment{}
	for _, row := range sent {
		comments = append(comments, viewLineComment(row))
	}
	for _, row := range drafts {
		comments = append(comments, viewDraft(row))
	}
	return comments, err
}

// anchors returns where the comments that the actor sees were made.
func (s *Service) anchors(ctx context.Context, actor control.Actor, issueID string) (anchors []wire.Anchor, err error) {
	comments, err := s.commentsOn(ctx, actor, issueID)
	for _, c := range comments {
		anchors = append(anchors, wire.Anchor{
			LineRange: wire.LineRange{Path: c.Path, Old: c.Old, First: int(c.StartLine), Last: int(c.Line)},
			CommentID: c.ID, Commit: c.Commit, Blob: c.blobID,
		})
	}
	return anchors, err
}
