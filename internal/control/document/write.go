package document

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Content is a document's next revision.
type Content struct {
	Title          *string `json:"title,omitempty" maxLength:"200" doc:"Leave out to keep the present one"`
	Body           string  `json:"body" doc:"The whole text, in Markdown; at most 512 KiB"`
	BaseRevisionID *string `json:"baseRevisionId,omitempty" nullable:"true" maxLength:"100" doc:"The latestRevisionId that you read; leave out for a new document"`
	ChangeSummary  string  `json:"changeSummary,omitempty" maxLength:"500" doc:"What changed, in a line"`
}

// Draft is the body of a PUT.
type Draft struct {
	Content
	Format string `json:"format,omitempty" enum:"markdown"`
	issue.ClaimedAuthor
}

// Put creates an issue's document, or adds a revision to it.
func (s *Service) Put(ctx context.Context, actor control.Actor, issueID, key string, in Draft) (Document, error) {
	return control.Change(ctx, s.Store, actor, issue.Find(actor, issueID),
		func(ctx context.Context, tx *store.Tx, on db.Issue) (Document, error) {
			written, err := Write(ctx, tx, actor, on, key, in.Content)
			written.Body = &in.Body
			return written, err
		})
}

// Write is Put inside the caller's transaction. It returns the document without its text.
func Write(ctx context.Context, tx *store.Tx, actor control.Actor, on db.Issue, key string, in Content) (Document, error) {
	key, err := cleanKey(key)
	if err != nil {
		return Document{}, err
	}
	if err := checkSize("body", in.Body); err != nil {
		return Document{}, err
	}
	verb := "updated"
	row, err := tx.GetIssueDocument(ctx, on.ID, key)
	if store.IsNoRows(err) {
		verb, row = "created", db.Document{ID: store.NewID(), CompanyID: on.CompanyID, IssueID: &on.ID, Key: key, CreatedAt: tx.Now}
	} else if err != nil {
		return Document{}, err
	}
	if err := checkBase(row, ptr.Value(in.BaseRevisionID)); err != nil {
		return Document{}, err
	}
	revised, err := revise(ctx, tx, actor, row, in)
	if err != nil || revised.RevisionID == row.RevisionID {
		return viewSummary(revised), err
	}
	return viewSummary(revised), record(ctx, tx, actor, revised, verb, auditDetails{})
}

// Describe sets a routine's description inside the caller's transaction; the caller logs the change. A nil text keeps the
// current one, and a nil base skips the check for a concurrent edit.
func Describe(ctx context.Context, tx *store.Tx, actor control.Actor, routine db.Routine, text, base *string) error {
	if err := checkSize("description", ptr.Value(text)); err != nil {
		return err
	}
	row, err := tx.GetRoutineDocument(ctx, routine.ID)
	switch {
	case store.IsNoRows(err):
		row, err = db.Document{
			ID: store.NewID(), CompanyID: routine.CompanyID, RoutineID: &routine.ID, Key: "description", CreatedAt: tx.Now,
		}, nil
	case err == nil && base != nil:
		err = checkBase(row, *base)
	}
	if err == nil && (text != nil || row.RevisionID == "") {
		_, err = revise(ctx, tx, actor, row, Content{Body: ptr.Value(text)})
	}
	return err
}

func checkSize(field, text string) error {
	if len(text) > MaxBytes {
		return fault.New(fault.TooLarge, "%s is over a document's limit of 512 KiB; split it, or attach it as a file", field)
	}
	return nil
}

// checkBase refuses a change that was made without seeing the latest revision.
func checkBase(row db.Document, base string) error {
	var refusal *fault.Error
	switch base = control.CleanID(base); {
	case base == row.RevisionID:
		return nil
	case row.RevisionID == "":
		refusal = fault.New(fault.Conflict, "the document does not exist; leave out baseRevisionId to create it")
	case base == "":
		refusal = fault.New(fault.Conflict, "the document exists; read it, and send the id of its latest revision as baseRevisionId")
	default:
		refusal = fault.New(fault.Conflict, "baseRevisionId is not the latest revision, which is number %d; "+
			"read the document again and redo your change on that", row.RevisionNumber)
	}
	return refusal.With(struct {
		ID     *string `json:"currentRevisionId"`
		Number int64   `json:"currentRevisionNumber"`
	}{ptr.NonZero(row.RevisionID), row.RevisionNumber})
}

// revise adds a revision and moves the anchors to it, unless it would change nothing.
func revise(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Document, in Content) (_ db.Document, err error) {
	title, before := row.Title, ""
	ptr.Set(&title, in.Title)
	if title = strings.TrimSpace(title); title != "" {
		if title, err = control.Name("title", title); err != nil {
			return row, err
		}
	}
	if row.RevisionID != "" {
		if before, err = Text(ctx, tx.Queries, row); err != nil || before == in.Body && title == row.Title {
			return row, err
		}
	}
	row.RevisionID, row.RevisionNumber = store.NewID(), row.RevisionNumber+1
	row.Title, row.Size, row.UpdatedAt = title, int64(len(in.Body)), tx.Now
	if err := tx.SaveDocument(ctx, db.SaveDocumentParams(row)); err != nil {
		return row, err
	}
	if err := tx.InsertDocumentRevision(ctx, db.InsertDocumentRevisionParams{
		ID: row.RevisionID, DocumentID: row.ID, Number: row.RevisionNumber,
		Title: title, ChangeSummary: in.ChangeSummary, Size: row.Size, Body: in.Body,
		AuthorAgentID: ptr.NonZero(actor.AgentID), AuthorUserID: ptr.NonZero(actor.UserID), RunID: ptr.NonZero(actor.RunID()), CreatedAt: tx.Now,
	}); err != nil {
		return row, err
	}
	return row, moveAnchors(ctx, tx, row.ID, before, in.Body)
}

func moveAnchors(ctx context.Context, tx *store.Tx, documentID, before, after string) error {
	threads, err := tx.ListAnnotationThreads(ctx, db.ListAnnotationThreadsParams{DocumentID: documentID, Max: maxThreads})
	if err != nil || len(threads) == 0 || before == after {
		return err
	}
	anchors := make([]anchor, len(threads))
	for i, thread := range threads {
		if anchors[i], err = jsonx.Decode[anchor](thread.Anchor); err != nil {
			return err
		}
	}
	for i, moved := range anchorsAfterEdit(before, after, anchors) {
		if moved == anchors[i] {
			continue
		}
		threads[i].Anchor = jsonx.Encode(moved)
		if err := tx.SaveAnnotationThread(ctx, db.SaveAnnotationThreadParams(threads[i])); err != nil {
			return err
		}
	}
	return nil
}
