package document

import (
	"context"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// maxThreads is the maximum number of threads on a document. It limits the work of moving their anchors after an edit.
const maxThreads = 500

// Thread is an annotation: a conversation about a passage.
type Thread struct {
	ID                 string            `json:"id"`
	CompanyID          string            `json:"companyId"`
	IssueID            *string           `json:"issueId"`
	RoutineID          *string           `json:"routineId"`
	DocumentID         string            `json:"documentId"`
	DocumentKey        string            `json:"documentKey"`
	Status             enum.ThreadStatus `json:"status" enum:"open,resolved"`
	AnchorState        string            `json:"anchorState" enum:"active,stale,orphaned" doc:"Stale: the passage was rewritten. Orphaned: it is gone"`
	Selector           Selector          `json:"selector" doc:"The position is in the latest revision"`
	BaseRevisionID     string            `json:"baseRevisionId" doc:"The revision that it was opened on"`
	BaseRevisionNumber int64             `json:"baseRevisionNumber"`
	Author
	CommentCount int64      `json:"commentCount"`
	CreatedAt    time.Time  `json:"createdAt"`
	UpdatedAt    time.Time  `json:"updatedAt"`
	ResolvedAt   *time.Time `json:"resolvedAt"`
	Comments     []Comment  `json:"comments,omitempty" doc:"Oldest first. Left out of lists"`
}

// ThreadDraft is a thread to open, with its first comment.
type ThreadDraft struct {
	BaseRevisionID     string   `json:"baseRevisionId" minLength:"1" maxLength:"100" doc:"The document's latestRevisionId"`
	BaseRevisionNumber *int64   `json:"baseRevisionNumber,omitempty" minimum:"1" doc:"Its latestRevisionNumber"`
	Selector           Selector `json:"selector"`
	CommentDraft
}

// ThreadPatch resolves or reopens a thread.
type ThreadPatch struct {
	Status enum.ThreadStatus `json:"status" enum:"open,resolved"`
}

// ThreadFilter asks for a page of a document's threads.
type ThreadFilter struct {
	Status enum.ThreadStatus `query:"status" enum:"open,resolved" doc:"By default both"`
	control.PageRequest
}

// OpenThread annotates a passage of the latest revision.
func (s *Service) OpenThread(ctx context.Context, actor control.Actor, ref Ref, in ThreadDraft) (Thread, error) {
	return control.Change(ctx, s.Store, actor, ref.find(actor), func(ctx context.Context, tx *store.Tx, on db.Document) (Thread, error) {
		anchored, err := in.anchor(ctx, tx, on)
		if err != nil {
			return Thread{}, err
		}
		if count, err := tx.CountAnnotationThreads(ctx, on.ID); err != nil {
			return Thread{}, err
		} else if count >= maxThreads {
			return Thread{}, fault.New(fault.LimitReached, "the document has its limit of %d annotations; comment on one of them", maxThreads)
		}
		row := db.AnnotationThread{
			ID: store.NewID(), DocumentID: on.ID, Status: enum.ThreadOpen, BaseRevisionID: on.RevisionID, BaseRevisionNumber: on.RevisionNumber,
			AuthorAgentID: ptr.NonZero(actor.AgentID), AuthorUserID: ptr.NonZero(actor.UserID), RunID: ptr.NonZero(actor.RunID()),
			CreatedAt: tx.Now, Anchor: jsonx.Encode(anchored),
		}
		first, err := post(ctx, tx, actor, &row, in.Body)
		if err != nil {
			return Thread{}, err
		}
		if err := record(ctx, tx, actor, on, "annotation_thread_created", auditDetails{ThreadID: row.ID, CommentID: first.ID}); err != nil {
			return Thread{}, err
		}
		return viewThread(ctx, tx.Queries, on, row)
	})
}

func (in ThreadDraft) anchor(ctx context.Context, tx *store.Tx, on db.Document) (anchor, error) {
	if err := checkBase(on, in.BaseRevisionID); err != nil {
		return anchor{}, err
	}
	if in.BaseRevisionNumber != nil && *in.BaseRevisionNumber != on.RevisionNumber {
		return anchor{}, fault.New(fault.Invalid, "baseRevisionNumber is not that of baseRevisionId, which is %d; send that, or leave it out",
			on.RevisionNumber)
	}
	text, err := Text(ctx, tx.Queries, on)
	if err != nil {
		return anchor{}, err
	}
	at, err := in.Selector.locate(text)
	return newAnchor(text, at), err
}

// ListThreads returns a document's threads without their comments, oldest first.
func (s *Service) ListThreads(ctx context.Context, actor control.Actor, ref Ref, filter ThreadFilter) (control.Page[Thread], error) {
	on, _, err := ref.find(actor)(ctx, s.Store.Queries)
	if err != nil {
		return control.Page[Thread]{}, err
	}
	query := control.MapRows(func(ctx context.Context, id, after string, limit int64) ([]db.AnnotationThread, error) {
		return s.Store.ListAnnotationThreads(ctx, db.ListAnnotationThreadsParams{
			DocumentID: id, After: after, Status: string(filter.Status), Max: limit,
		})
	}, func(row db.AnnotationThread) (Thread, error) { return viewThreadSummary(on, row) })
	return control.ListOf(ctx, on.ID, filter.PageRequest, query, func(t Thread) (Thread, string) { return t, t.ID })
}

// GetThread returns a thread with its comments.
func (s *Service) GetThread(ctx context.Context, actor control.Actor, ref Ref, id string) (Thread, error) {
	found, _, err := findThread(actor, ref, id)(ctx, s.Store.Queries)
	if err != nil {
		return Thread{}, err
	}
	return viewThread(ctx, s.Store.Queries, found.on, found.row)
}

// UpdateThread resolves or reopens a thread, and returns it without its comments.
func (s *Service) UpdateThread(ctx context.Context, actor control.Actor, ref Ref, id string, patch ThreadPatch) (Thread, error) {
	return control.Change(ctx, s.Store, actor, findThread(actor, ref, id),
		func(ctx context.Context, tx *store.Tx, found foundThread) (Thread, error) {
			row, verb := found.row, "annotation_thread_reopened"
			if row.Status == patch.Status {
				return viewThreadSummary(found.on, row)
			}
			row.Status, row.UpdatedAt, row.ResolvedAt = patch.Status, tx.Now, 0
			if row.Status == enum.ThreadResolved {
				verb, row.ResolvedAt = "annotation_thread_resolved", tx.Now
			}
			if err := tx.SaveAnnotationThread(ctx, db.SaveAnnotationThreadParams(row)); err != nil {
				return Thread{}, err
			}
			if err := record(ctx, tx, actor, found.on, verb, auditDetails{ThreadID: row.ID}); err != nil {
				return Thread{}, err
			}
			return viewThreadSummary(found.on, row)
		})
}

type foundThread struct {
	on  db.Document
	row db.AnnotationThread
}

func findThread(actor control.Actor, ref Ref, id string) control.Finder[foundThread] {
	return func(ctx context.Context, q *db.Queries) (found foundThread, companyID string, err error) {
		if found.on, companyID, err = ref.find(actor)(ctx, q); err != nil {
			return found, "", err
		}
		found.row, err = q.GetAnnotationThread(ctx, found.on.ID, control.CleanID(id))
		return found, companyID, control.Found("annotation", err)
	}
}

func viewThreadSummary(on db.Document, row db.AnnotationThread) (Thread, error) {
	a, err := jsonx.Decode[anchor](row.Anchor)
	selector := Selector{Quote: a.Quote}
	if a.State != anchorOrphaned {
		selector.Position = &a.Position
	}
	return Thread{
		ID: row.ID, CompanyID: on.CompanyID, IssueID: on.IssueID, RoutineID: on.RoutineID, DocumentID: on.ID, DocumentKey: on.Key,
		Status: row.Status, AnchorState: a.State, Selector: selector,
		BaseRevisionID: row.BaseRevisionID, BaseRevisionNumber: row.BaseRevisionNumber,
		Author: Author{row.AuthorAgentID, row.AuthorUserID, row.RunID}, CommentCount: row.CommentCount,
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt), ResolvedAt: store.OptionalTime(row.ResolvedAt),
	}, err
}

func viewThread(ctx context.Context, q *db.Queries, on db.Document, row db.AnnotationThread) (Thread, error) {
	thread, err := viewThreadSummary(on, row)
	if err != nil {
		return thread, err
	}
	comments, err := q.ListAnnotationComments(ctx, row.ID)
	for _, comment := range comments {
		thread.Comments = append(thread.Comments, viewComment(on, comment))
	}
	return thread, err
}
