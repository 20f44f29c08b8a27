package issue

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Comment is a message on an issue. A comment with no author was written by Belay itself.
type Comment struct {
	ID             string    `json:"id"`
	CompanyID      string    `json:"companyId"`
	IssueID        string    `json:"issueId"`
	AuthorAgentID  *string   `json:"authorAgentId"`
	AuthorUserID   *string   `json:"authorUserId"`
	CreatedByRunID *string   `json:"createdByRunId"`
	CreatedAt      time.Time `json:"createdAt"`
	Body           string    `json:"body"`
}

// ClaimedAuthor holds author fields that a request may include but that are ignored. The author is always the authenticated caller.
type ClaimedAuthor struct {
	AuthorAgentID *string `json:"authorAgentId,omitempty" doc:"Ignored"`
	AuthorUserID  *string `json:"authorUserId,omitempty" doc:"Ignored"`
	RunID         *string `json:"runId,omitempty" doc:"Ignored"`
}

// CommentDraft is a comment to add.
type CommentDraft struct {
	Body     string        `json:"body" minLength:"1" doc:"Markdown. @name wakes that agent"`
	WorkMode enum.WorkMode `json:"workMode,omitempty" enum:"standard,ask,planning" doc:"The mode in which the issue goes on, as with resume. Once it has a plan, standard implements that and planning revises it"`
	Steering
	ClaimedAuthor
	CreatedByRunID *string `json:"createdByRunId,omitempty" doc:"Ignored"`
}

// AddComment adds a comment. A comment by a person wakes the assignee of an open issue.
func (s *Service) AddComment(ctx context.Context, actor control.Actor, issueID string, in CommentDraft) (Comment, error) {
	liveRun := func(ctx context.Context, q *db.Queries) {
		if actor.Type == control.ActorUser {
			_, _ = q.GetLiveRun(ctx, issueID) // for applyCommentMode
		}
	}
	add := func(ctx context.Context, tx *store.Tx, row db.Issue) (Comment, error) {
		if actor.IsAgent() && in.Steering != (Steering{}) {
			return Comment{}, errSteering
		}
		if actor.IsAgent() && in.WorkMode != "" {
			return Comment{}, lifecycleRestricted([]string{"workMode"})
		}
		in.Resume = in.Resume || in.WorkMode != ""
		steered := row
		if err := in.steer(ctx, tx, actor, &steered); err != nil {
			return Comment{}, err
		}
		if err := Move(ctx, tx, actor, row, steered.Status); err != nil {
			return Comment{}, err
		}
		var err error
		if actor.Type == control.ActorUser {
			if steered, err = applyCommentMode(ctx, tx, actor, steered, in.WorkMode); err != nil {
				return Comment{}, err
			}
		}
		comment, err := Post(ctx, tx, actor, steered, in.Body)
		if err != nil || actor.Type != control.ActorUser {
			return comment, err
		}
		if err := notice.Clear(ctx, tx, row.ID, notice.ChainStopped); err != nil {
			return Comment{}, err
		}
		reason := wake.Comment
		if in.Resume || steered.Status != row.Status {
			reason = wake.Reopened
		}
		return comment, wake.Assignee(ctx, tx, actor, steered, reason)
	}
	return control.ChangePrefetching(ctx, s.Store, actor, Find(actor, issueID), liveRun, add)
}

// Post stores a comment inside the caller's transaction, and wakes the agents that it mentions.
func Post(ctx context.Context, tx *store.Tx, actor control.Actor, on db.Issue, body string) (Comment, error) {
	return post(ctx, tx, actor, on, body, actor.Type == control.ActorUser)
}

// PostUnread posts a comment from Belay that, like a person's comment, the assignee must see before the issue can be done.
func PostUnread(ctx context.Context, tx *store.Tx, on db.Issue, body string) (Comment, error) {
	return post(ctx, tx, control.System, on, body, true)
}

func post(ctx context.Context, tx *store.Tx, actor control.Actor, on db.Issue, body string, mustBeSeen bool) (Comment, error) {
	if strings.TrimSpace(body) == "" {
		return Comment{}, errBlankComment
	}
	row := db.Comment{
		ID: store.NewID(), CompanyID: on.CompanyID, IssueID: on.ID, Body: body, CreatedAt: tx.Now,
		AuthorAgentID: ptr.NonZero(actor.AgentID), AuthorUserID: ptr.NonZero(actor.UserID),
		RunID: ptr.NonZero(actor.RunID()), Undelivered: mustBeSeen,
	}
	if err := tx.InsertComment(ctx, db.InsertCommentParams(row)); err != nil {
		return Comment{}, err
	}
	if err := wakeMentioned(ctx, tx, actor, on, body); err != nil {
		return Comment{}, err
	}
	return ViewComment(row), recordComment(ctx, tx, actor, row, "comment_added")
}

// orderNewest is the CommentQuery.Order that lists the newest comments first.
const orderNewest = "newest"

// CommentQuery asks for a page of an issue's comments.
type CommentQuery struct {
	Order string `query:"order" enum:"oldest,newest" doc:"Which come first; the oldest by default"`
	control.PageRequest
}

// ListComments returns an issue's comments.
func (s *Service) ListComments(ctx context.Context, actor control.Actor, issueID string, in CommentQuery) (control.Page[Comment], error) {
	on, _, err := Find(actor, issueID)(ctx, s.Store.Queries)
	if err != nil {
		return control.Page[Comment]{}, err
	}
	query := s.Store.ListComments
	if in.Order == orderNewest {
		query = func(ctx context.Context, issueID, before string, limit int64) ([]db.Comment, error) {
			return s.Store.ListLatestComments(ctx, issueID, cmp.Or(before, store.LastID), limit)
		}
	}
	var shown []db.Comment
	page, err := control.ListOf(ctx, on.ID, in.PageRequest, query, func(row db.Comment) (Comment, string) {
		shown = append(shown, row)
		return ViewComment(row), row.ID
	})
	if err != nil || !actor.FitsResponse(page.Items) {
		return page, err
	}
	return page, MarkSeenBy(ctx, s.Store, actor, shown)
}

// MarkSeenBy marks the comments as seen, if the actor is the assignee's run on their issue.
func MarkSeenBy(ctx context.Context, s *store.Store, actor control.Actor, comments []db.Comment) error {
	if actor.Run == nil || actor.Run.Role != enum.RoleAssignee || store.IsReading(ctx) ||
		!slices.ContainsFunc(comments, func(c db.Comment) bool { return c.Undelivered && c.IssueID == actor.Run.IssueID }) {
		return nil
	}
	_, err := control.Write(ctx, s, actor, actor.CompanyID, func(ctx context.Context, tx *store.Tx) (struct{}, error) {
		return struct{}{}, MarkSeen(ctx, tx, actor.Run.ID, comments)
	})
	return err
}

// MarkSeen records that the assignee's run is being shown these comments.
func MarkSeen(ctx context.Context, tx *store.Tx, runID string, comments []db.Comment) error {
	for _, comment := range comments {
		if !comment.Undelivered {
			continue
		}
		if err := tx.MarkCommentDelivered(ctx, comment.ID, &runID); err != nil {
			return err
		}
	}
	return nil
}

// ViewComment is a comment's public form.
func ViewComment(row db.Comment) Comment {
	return Comment{
		ID: row.ID, CompanyID: row.CompanyID, IssueID: row.IssueID, Body: row.Body, AuthorAgentID: row.AuthorAgentID,
		AuthorUserID: row.AuthorUserID, CreatedByRunID: row.RunID, CreatedAt: store.Time(row.CreatedAt),
	}
}
