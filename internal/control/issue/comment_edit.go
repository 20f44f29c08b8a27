package issue

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// CommentPatch corrects a comment.
type CommentPatch struct {
	Body string `json:"body" minLength:"1" doc:"Markdown"`
}

var errBlankComment = fault.New(fault.Invalid, "body is blank; give it some text")

// GetComment returns one comment.
func (s *Service) GetComment(ctx context.Context, actor control.Actor, id string) (Comment, error) {
	row, _, err := findComment(actor, id)(ctx, s.Store.Queries)
	if comment := ViewComment(row); err != nil || !actor.FitsResponse(comment) {
		return comment, err
	}
	return ViewComment(row), MarkSeenBy(ctx, s.Store, actor, []db.Comment{row})
}

// UpdateComment lets a comment's author edit it. An edit does not wake any agent.
func (s *Service) UpdateComment(ctx context.Context, actor control.Actor, id string, patch CommentPatch) (Comment, error) {
	return control.Change(ctx, s.Store, actor, findComment(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Comment) (Comment, error) {
			if !isAuthor(actor, row) {
				return Comment{}, fault.New(fault.Forbidden, "only its author may change a comment; add one of your own")
			}
			if row.Body = patch.Body; strings.TrimSpace(row.Body) == "" {
				return Comment{}, errBlankComment
			}
			if err := tx.SetCommentBody(ctx, row.ID, row.Body); err != nil {
				return Comment{}, err
			}
			return ViewComment(row), recordComment(ctx, tx, actor, row, "comment_updated")
		})
}

// DeleteComment lets a comment's author, or an owner, remove it.
func (s *Service) DeleteComment(ctx context.Context, actor control.Actor, id string) (Comment, error) {
	return control.Change(ctx, s.Store, actor, findComment(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Comment) (Comment, error) {
			if !isAuthor(actor, row) && !actor.IsOwnerOrOperator() {
				return Comment{}, fault.New(fault.Forbidden, "only its author or an owner may delete a comment")
			}
			if err := tx.DeleteComment(ctx, row.ID); err != nil {
				return Comment{}, err
			}
			row.Body = "" // the result is stored in a receipt, which must not retain the deleted text
			return ViewComment(row), recordComment(ctx, tx, actor, row, "comment_deleted")
		})
}

func isAuthor(actor control.Actor, row db.Comment) bool {
	return ptr.Value(row.AuthorUserID) == actor.UserID && ptr.Value(row.AuthorAgentID) == actor.AgentID
}

func findComment(actor control.Actor, id string) control.Finder[db.Comment] {
	return func(ctx context.Context, q *db.Queries) (db.Comment, string, error) {
		row, err := q.GetComment(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.VisibleInReach(ctx, q, "comment", row, row.CompanyID, err)
	}
}

func recordComment(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Comment, verb string) error {
	return audit.Record(ctx, tx, actor, audit.Subject{CompanyID: row.CompanyID, Type: "issue", ID: row.IssueID}, verb, struct {
		CommentID string `json:"commentId"`
	}{row.ID})
}
