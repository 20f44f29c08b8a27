// Package asset keeps a company's files: uploads, the attachments of issues, and captured results.
//
// An asset's bytes are one blob. A database row called a slot tracks that blob from before it is written until after
// it is deleted, so that a crash cannot leave an orphaned blob. Committing the asset fills the slot. To clean up a slot
// that has no asset, it is first closed, so that it can never be filled, and only then is its blob deleted.
package asset

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// The kinds of asset. Only captures count towards a company's quota.
const (
	KindUpload  = "upload"
	KindCapture = "capture"
)

// Service holds the rules for assets and attachments.
type Service struct {
	Store *store.Store
	Blobs blob.Store
	Log   *slog.Logger
}

// Asset is a stored file.
type Asset struct {
	ID        string `json:"id"`
	CompanyID string `json:"companyId"`
	Kind      string `json:"kind" enum:"upload,capture" doc:"A capture is a tool's result that was too large to show"`
	Facts
}

// Facts describe a file and where it came from.
type Facts struct {
	Name             string    `json:"name"`
	ContentType      string    `json:"contentType"`
	ByteSize         int64     `json:"byteSize"`
	SHA256           string    `json:"sha256"`
	ContentPath      string    `json:"contentPath" doc:"The route that serves the bytes"`
	CreatedByAgentID *string   `json:"createdByAgentId"`
	CreatedByUserID  *string   `json:"createdByUserId"`
	CreatedByRunID   *string   `json:"createdByRunId"`
	CreatedAt        time.Time `json:"createdAt"`
}

// View is an asset's public form.
func View(row db.Asset) Asset {
	return Asset{ID: row.ID, CompanyID: row.CompanyID, Kind: row.Kind, Facts: Facts{
		Name: row.Name, ContentType: row.ContentType, ByteSize: row.ByteSize,
		SHA256: row.Sha256, ContentPath: "/api/assets/" + row.ID + "/content",
		CreatedByAgentID: row.CreatedByAgentID, CreatedByUserID: row.CreatedByUserID,
		CreatedByRunID: row.RunID, CreatedAt: store.Time(row.CreatedAt),
	}}
}

// Create stores a file as an asset of the company.
func (s *Service) Create(ctx context.Context, actor control.Actor, companyID string, file File) (Asset, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return Asset{}, err
	}
	return upload(ctx, s, actor, companyID, file, func(ctx context.Context, tx *store.Tx, row db.Asset) (Asset, error) {
		if err := Commit(ctx, tx, row); err != nil {
			return Asset{}, err
		}
		return View(row), Record(ctx, tx, actor, row, "created")
	})
}

// Get returns an asset's metadata.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Asset, error) {
	row, _, err := find(actor, id)(ctx, s.Store.Queries)
	return View(row), err
}

// List returns a company's assets, oldest first.
func (s *Service) List(ctx context.Context, actor control.Actor, companyID string, p control.PageRequest) (control.Page[Asset], error) {
	query := control.InReach(actor, s.Store.ListAssets)
	return control.List(ctx, s.Store, actor, companyID, p, query, func(row db.Asset) (Asset, string) { return View(row), row.ID })
}

// Open returns a reader for length bytes of an asset, from offset on. The asset must come from Get, which checks access.
func (s *Service) Open(ctx context.Context, of Asset, offset, length int64) (io.ReadCloser, error) {
	content, err := s.Blobs.Open(ctx, Key(of.ID), offset, length)
	if err == nil {
		return content, nil
	}
	if _, lookup := s.Store.GetAsset(ctx, of.ID); store.IsNoRows(lookup) {
		return nil, control.NotFound("asset") // the asset was deleted after Get
	}
	return nil, fmt.Errorf("open asset %s: %w", of.ID, err)
}

// Delete removes an asset. If the asset is an attachment, that removes it from its issue too.
func (s *Service) Delete(ctx context.Context, actor control.Actor, id string) (Asset, error) {
	deleted, err := control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Asset) (Asset, error) {
		if err := remove(ctx, tx, actor, row); err != nil {
			return Asset{}, err
		}
		if row.AttachmentID != nil {
			if err := recordAttachment(ctx, tx, actor, row, "attachment_removed"); err != nil {
				return Asset{}, err
			}
		}
		return View(row), Record(ctx, tx, actor, row, "deleted")
	})
	if err == nil {
		s.Discard(ctx, deleted.ID)
	}
	return deleted, err
}

func remove(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Asset) error {
	if actor.IsAgent() && row.Kind != KindCapture && ptr.Value(row.CreatedByAgentID) != actor.AgentID {
		return fault.New(fault.Forbidden, "an agent may delete only captures and the files that it added itself; ask a person")
	}
	return tx.DeleteAsset(ctx, row.ID)
}

// Record appends an entry about the asset to the activity log.
func Record(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Asset, verb string) error {
	return audit.Record(ctx, tx, actor, audit.Subject{CompanyID: row.CompanyID, Type: "asset", ID: row.ID}, verb, audit.Named{Name: row.Name})
}

func find(actor control.Actor, id string) control.Finder[db.Asset] {
	return func(ctx context.Context, q *db.Queries) (db.Asset, string, error) {
		row, err := q.GetAsset(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.VisibleInReach(ctx, q, "asset", row, row.CompanyID, err)
	}
}
