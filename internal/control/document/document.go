// Package document manages Markdown documents, their revisions, and annotations that follow the quoted text through edits. A
// document belongs to an issue, under a key, or is a routine's description.
package document

import (
	"context"
	"regexp"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// MaxBytes bounds a document's text.
const MaxBytes = 512 << 10

// Service manages documents and annotations.
type Service struct {
	Store *store.Store
}

// Document is a document as of its latest revision.
type Document struct {
	ID                   string    `json:"id"`
	CompanyID            string    `json:"companyId"`
	IssueID              string    `json:"issueId"`
	Key                  string    `json:"key" example:"plan"`
	Title                string    `json:"title"`
	LatestRevisionID     string    `json:"latestRevisionId" doc:"The baseRevisionId of the next change"`
	LatestRevisionNumber int64     `json:"latestRevisionNumber"`
	SizeBytes            int64     `json:"sizeBytes"`
	CreatedAt            time.Time `json:"createdAt"`
	UpdatedAt            time.Time `json:"updatedAt"`
	Body                 *string   `json:"body,omitempty" doc:"Markdown. Left out of lists"`
}

// Ref names a document.
type Ref struct{ issueID, key, routineID string }

// OfIssue names an issue's document. The id may be the issue's identifier.
func OfIssue(id, key string) Ref { return Ref{issueID: id, key: key} }

// OfRoutine names a routine's description.
func OfRoutine(id string) Ref { return Ref{routineID: id} }

func (r Ref) find(actor control.Actor) control.Finder[db.Document] {
	return func(ctx context.Context, q *db.Queries) (row db.Document, _ string, err error) {
		if r.routineID != "" {
			row, err = q.GetRoutineDocument(ctx, control.CleanID(r.routineID))
			return row, row.CompanyID, actor.VisibleInReach(ctx, q, "routine", row, row.CompanyID, err)
		}
		on, _, err := issue.Find(actor, r.issueID)(ctx, q)
		if err != nil {
			return row, "", err
		}
		row, err = q.GetIssueDocument(ctx, on.ID, control.CleanID(r.key))
		return row, on.CompanyID, control.Found("document", err)
	}
}

var keyPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

func cleanKey(key string) (string, error) {
	if key = control.CleanID(key); !keyPattern.MatchString(key) {
		return "", fault.New(fault.Invalid,
			"key must be 1 to 64 letters, digits, dots, hyphens or underscores that start with a letter or digit, such as plan")
	}
	return key, nil
}

// List returns an issue's documents without their text, oldest first.
func (s *Service) List(ctx context.Context, actor control.Actor, issueID string, p control.PageRequest) (control.Page[Document], error) {
	on, _, err := issue.Find(actor, issueID)(ctx, s.Store.Queries)
	if err != nil {
		return control.Page[Document]{}, err
	}
	return control.ListOf(ctx, on.ID, p, s.Store.ListDocuments, func(row db.Document) (Document, string) { return viewSummary(row), row.ID })
}

// Get returns a document with its text.
func (s *Service) Get(ctx context.Context, actor control.Actor, ref Ref) (Document, error) {
	row, _, err := ref.find(actor)(ctx, s.Store.Queries)
	if err != nil {
		return Document{}, err
	}
	text, err := Text(ctx, s.Store.Queries, row)
	shown := viewSummary(row)
	shown.Body = &text
	return shown, err
}

// Text is the text of the document's latest revision.
func Text(ctx context.Context, q *db.Queries, row db.Document) (string, error) {
	revision, err := q.GetDocumentRevision(ctx, row.ID, row.RevisionID)
	if store.IsNoRows(err) {
		return "", control.NotFound("document") // deleted since the row was read
	}
	return revision.Body, err
}

// Delete removes an issue's document with its revisions and annotations.
func (s *Service) Delete(ctx context.Context, actor control.Actor, ref Ref) (Document, error) {
	return control.Change(ctx, s.Store, actor, ref.find(actor), func(ctx context.Context, tx *store.Tx, row db.Document) (Document, error) {
		if actor.IsAgent() && (actor.Run == nil || actor.Run.IssueID != ptr.Value(row.IssueID)) {
			return Document{}, fault.New(fault.Forbidden,
				"an agent may delete only the documents of the task that it is running, since their history goes too; ask a person")
		}
		if err := tx.DeleteDocument(ctx, row.ID); err != nil {
			return Document{}, err
		}
		return viewSummary(row), record(ctx, tx, actor, row, "deleted", auditDetails{})
	})
}

// auditDetails is the Details value of a document's entries in the activity log.
type auditDetails struct {
	Key            string `json:"key"`
	DocumentID     string `json:"documentId"`
	RevisionNumber int64  `json:"revisionNumber"`
	ThreadID       string `json:"threadId,omitempty"`
	CommentID      string `json:"commentId,omitempty"`
}

// record adds an action on a document to the activity log, under the document's issue or routine.
func record(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Document, verb string, details auditDetails) error {
	subject := audit.Subject{CompanyID: row.CompanyID, Type: "issue", ID: ptr.Value(row.IssueID)}
	if row.RoutineID != nil {
		subject.Type, subject.ID = "routine", *row.RoutineID
	}
	details.Key, details.DocumentID, details.RevisionNumber = row.Key, row.ID, row.RevisionNumber
	return audit.Record(ctx, tx, actor, subject, "document_"+verb, details)
}

func viewSummary(row db.Document) Document {
	return Document{
		ID: row.ID, CompanyID: row.CompanyID, IssueID: ptr.Value(row.IssueID), Key: row.Key, Title: row.Title,
		LatestRevisionID: row.RevisionID, LatestRevisionNumber: row.RevisionNumber, SizeBytes: row.Size,
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}
}
