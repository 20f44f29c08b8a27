package document

import (
	"context"
	"strconv"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Author identifies who wrote something. It comes from the caller's credential, never from the request.
type Author struct {
	AuthorAgentID  *string `json:"authorAgentId"`
	AuthorUserID   *string `json:"authorUserId"`
	CreatedByRunID *string `json:"createdByRunId"`
}

// Revision is one state of a document. It never changes.
type Revision struct {
	ID             string `json:"id"`
	DocumentID     string `json:"documentId"`
	RevisionNumber int64  `json:"revisionNumber"`
	Title          string `json:"title"`
	ChangeSummary  string `json:"changeSummary"`
	SizeBytes      int64  `json:"sizeBytes"`
	Author
	CreatedAt time.Time `json:"createdAt"`
	Body      *string   `json:"body,omitempty" doc:"Left out of lists"`
}

// ListRevisions returns a document's revisions without their text, newest first.
func (s *Service) ListRevisions(
	ctx context.Context, actor control.Actor, ref Ref, p control.PageRequest,
) (page control.Page[Revision], err error) {
	of, _, err := ref.find(actor)(ctx, s.Store.Queries)
	if err != nil {
		return page, err
	}
	before, err := p.Number(control.Highest)
	if err != nil {
		return page, err
	}
	rows, err := s.Store.ListDocumentRevisions(ctx, of.ID, before, p.Fetch())
	return control.NewPage(p, rows, func(row db.ListDocumentRevisionsRow) (Revision, string) {
		return viewRevisionSummary(db.DocumentRevision(row)), control.NumberKey(row.Number)
	}), err
}

// GetRevision returns a revision with its text, by its id or its number. With neither, it is the latest.
func (s *Service) GetRevision(ctx context.Context, actor control.Actor, ref Ref, id string) (Revision, error) {
	of, _, err := ref.find(actor)(ctx, s.Store.Queries)
	if err != nil {
		return Revision{}, err
	}
	if id = control.CleanID(id); id == "" {
		id = of.RevisionID
	}
	var row db.DocumentRevision
	if number, notNumber := strconv.ParseInt(id, 10, 64); notNumber == nil {
		row, err = s.Store.GetDocumentRevisionByNumber(ctx, of.ID, number)
	} else {
		row, err = s.Store.GetDocumentRevision(ctx, of.ID, id)
	}
	shown := viewRevisionSummary(row)
	shown.Body = &row.Body
	return shown, control.CheckReference("revisionId", "revision", true, err)
}

func viewRevisionSummary(row db.DocumentRevision) Revision {
	return Revision{
		ID: row.ID, DocumentID: row.DocumentID, RevisionNumber: row.Number,
		Title: row.Title, ChangeSummary: row.ChangeSummary, SizeBytes: row.Size,
		Author: Author{row.AuthorAgentID, row.AuthorUserID, row.RunID}, CreatedAt: store.Time(row.CreatedAt),
	}
}
