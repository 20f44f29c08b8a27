package asset

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Attachment is an asset on an issue.
type Attachment struct {
	ID        string `json:"id"`
	CompanyID string `json:"companyId"`
	IssueID   string `json:"issueId"`
	AssetID   string `json:"assetId"`
	Title     string `json:"title"`
	Path      string `json:"path,omitempty" doc:"Where a run left the file in the folder of an issue with no repository"`
	Facts
}

// AttachmentDraft holds the optional fields that are sent with an attachment's file.
type AttachmentDraft struct {
	Title string `json:"title,omitempty" maxLength:"500" doc:"By default the file's name"`
}

func viewAttachment(row db.Asset) Attachment {
	return Attachment{
		ID: ptr.Value(row.AttachmentID), CompanyID: row.CompanyID, IssueID: ptr.Value(row.IssueID), AssetID: row.ID,
		Title: row.Title, Path: row.FolderPath, Facts: View(row).Facts,
	}
}

// Attach stores a file as an attachment of the company's issue.
func (s *Service) Attach(
	ctx context.Context, actor control.Actor, companyID, issueID string, draft AttachmentDraft, file File,
) (Attachment, error) {
	on, err := s.issueIn(ctx, actor, companyID, issueID)
	if err != nil {
		return Attachment{}, err
	}
	title, err := control.Name("title", cmp.Or(draft.Title, SafeName(file.Name)))
	if err != nil {
		return Attachment{}, err
	}
	return upload(ctx, s, actor, companyID, file, func(ctx context.Context, tx *store.Tx, row db.Asset) (Attachment, error) {
		if _, _, err := issue.Find(actor, on.ID)(ctx, tx.Queries); err != nil {
			return Attachment{}, err
		}
		row.IssueID, row.AttachmentID, row.Title = &on.ID, new(store.NewID()), title
		if err := Commit(ctx, tx, row); err != nil {
			return Attachment{}, err
		}
		return viewAttachment(row), recordAttachment(ctx, tx, actor, row, "attachment_added")
	})
}

// Attachments returns an issue's attachments, oldest first.
func (s *Service) Attachments(
	ctx context.Context, actor control.Actor, companyID, issueID string, p control.PageRequest,
) (control.Page[Attachment], error) {
	on, err := s.issueIn(ctx, actor, companyID, issueID)
	if err != nil {
		return control.Page[Attachment]{}, err
	}
	return control.ListOf(ctx, on.ID, p, s.Store.ListAttachments, func(row db.Asset) (Attachment, string) {
		return viewAttachment(row), *row.AttachmentID
	})
}

// GetAttachment returns one attachment.
func (s *Service) GetAttachment(ctx context.Context, actor control.Actor, id string) (Attachment, error) {
	row, _, err := findAttachment(actor, id)(ctx, s.Store.Queries)
	return viewAttachment(row), err
}

// Detach deletes an attachment with its asset.
func (s *Service) Detach(ctx context.Context, actor control.Actor, id string) (Attachment, error) {
	deleted, err := control.Change(ctx, s.Store, actor, findAttachment(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Asset) (Attachment, error) {
			if err := remove(ctx, tx, actor, row); err != nil {
				return Attachment{}, err
			}
			return viewAttachment(row), recordAttachment(ctx, tx, actor, row, "attachment_removed")
		})
	if err == nil {
		s.Discard(ctx, deleted.AssetID)
	}
	return deleted, err
}

func (s *Service) issueIn(ctx context.Context, actor control.Actor, companyID, issueID string) (db.Issue, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return db.Issue{}, err
	}
	row, _, err := issue.Find(actor, issueID)(ctx, s.Store.Queries)
	if err == nil && row.CompanyID != companyID {
		err = control.NotFound("issue")
	}
	return row, err
}

func findAttachment(actor control.Actor, id string) control.Finder[db.Asset] {
	return func(ctx context.Context, q *db.Queries) (db.Asset, string, error) {
		row, err := q.GetAttachment(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.VisibleInReach(ctx, q, "attachment", row, row.CompanyID, err)
	}
}

func recordAttachment(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Asset, verb string) error {
	return audit.Record(ctx, tx, actor, audit.Subject{CompanyID: row.CompanyID, Type: "issue", ID: *row.IssueID}, verb, struct {
		AttachmentID string `json:"attachmentId"`
		AssetID      string `json:"assetId"`
		Name         string `json:"name"`
	}{*row.AttachmentID, row.ID, row.Name})
}
