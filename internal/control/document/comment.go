package document

import (
	"context"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// maxComments keeps a thread small enough to be returned whole.
const maxComments = 200

// Comment is a message in a thread.
type Comment struct {
	ID        string  `json:"id"`
	ThreadID  string  `json:"threadId"`
	IssueID   *string `json:"issueId"`
	RoutineID *string `json:"routineId"`
	Author
	CreatedAt time.Time `json:"createdAt"`
	Body      string    `json:"body"`
}

// CommentDraft is a comment to add.
type CommentDraft struct {
	Body string `json:"body" minLength:"1" maxLength:"20000" doc:"Markdown"`
	issue.ClaimedAuthor
}

// AddComment adds a comment to a thread. A resolved one stays resolved.
func (s *Service) AddComment(ctx context.Context, actor control.Actor, ref Ref, threadID string, in CommentDraft) (Comment, error) {
	return control.Change(ctx, s.Store, actor, findThread(actor, ref, threadID),
		func(ctx context.Context, tx *store.Tx, found foundThread) (Comment, error) {
			row, err := post(ctx, tx, actor, &found.row, in.Body)
			if err != nil {
				return Comment{}, err
			}
			return viewComment(found.on, row), record(ctx, tx, actor, found.on,
				"annotation_comment_added", auditDetails{ThreadID: row.ThreadID, CommentID: row.ID})
		})
}

// post adds a comment to a thread and saves both. The thread may be new.
func post(
	ctx context.Context, tx *store.Tx, actor control.Actor, thread *db.AnnotationThread, body string,
) (row db.AnnotationComment, err error) {
	if strings.TrimSpace(body) == "" {
		return row, fault.New(fault.Invalid, "body is blank; give it some text")
	}
	if thread.CommentCount >= maxComments {
		return row, fault.New(fault.LimitReached, "the annotation has its limit of %d comments; open another", maxComments)
	}
	thread.CommentCount, thread.UpdatedAt = thread.CommentCount+1, tx.Now
	if err := tx.SaveAnnotationThread(ctx, db.SaveAnnotationThreadParams(*thread)); err != nil {
		return row, err
	}
	row = db.AnnotationComment{
		ID: store.NewID(), ThreadID: thread.ID, Body: body, CreatedAt: tx.Now,
		AuthorAgentID: ptr.NonZero(actor.AgentID), AuthorUserID: ptr.NonZero(actor.UserID), RunID: ptr.NonZero(actor.RunID()),
	}
	return row, tx.InsertAnnotationComment(ctx, db.InsertAnnotationCommentParams(row))
}

func viewComment(on db.Document, row db.AnnotationComment) Comment {
	return Comment{
		ID: row.ID, ThreadID: row.ThreadID, IssueID: on.IssueID, RoutineID: on.RoutineID, Body: row.Body,
		Author: Author{row.AuthorAgentID, row.AuthorUserID, row.RunID}, CreatedAt: store.Time(row.CreatedAt),
	}
}
