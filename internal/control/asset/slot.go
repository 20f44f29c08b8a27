package asset

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// slotGrace is added to a slot's deadline, to allow for clock skew and for a write that completes after its writer timed out.
const slotGrace = 5 * time.Minute

const discardTimeout = 30 * time.Second

// ErrSlotClosed means that the writer missed the slot's deadline, and a sweep closed the slot as abandoned.
var ErrSlotClosed = errors.New("the asset's slot was closed before it was filled")

// Key returns the blob store key of an asset. The id's last two characters are random, so they spread the blobs over folders.
func Key(id string) string { return "assets/" + id[len(id)-2:] + "/" + id }

// OpenSlot inserts the slot for a blob that will be written within the given time.
func OpenSlot(ctx context.Context, tx *store.Tx, row db.Asset, within time.Duration) error {
	return tx.InsertAssetSlot(ctx, row.ID, row.CompanyID, tx.Now+(within+slotGrace).Milliseconds())
}

// Commit inserts an asset whose blob has been written, and fills its slot.
func Commit(ctx context.Context, tx *store.Tx, row db.Asset) error {
	if err := tx.InsertAsset(ctx, db.InsertAssetParams(row)); err != nil {
		return err
	}
	filled, err := tx.FillAssetSlot(ctx, row.ID)
	if err == nil && filled == 0 {
		return ErrSlotClosed
	}
	return err
}

// Discard removes a blob and its slot unless an asset uses them, so it is safe to call when it is unknown whether a commit
// succeeded. If it fails, a later sweep removes them.
func (s *Service) Discard(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	if err := s.discard(ctx, id); err != nil {
		s.Log.Warn("could not remove a blob that no asset uses; a sweep will try again", "asset", id, "error", err)
	}
}

// discard closes the slot, deletes the blob and then deletes the slot. It does nothing if an asset uses the slot.
func (s *Service) discard(ctx context.Context, id string) error {
	var closed int64
	err := s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) (err error) {
		closed, err = tx.CloseAssetSlot(ctx, id)
		return err
	})
	if err != nil {
		return err
	}
	if closed == 0 {
		// Either an asset uses the slot, or a sweep removed the slot and a late write then created the blob, which must be deleted.
		if _, err := s.Store.GetAsset(ctx, id); !store.IsNoRows(err) {
			return err
		}
	}
	if err := s.Blobs.Delete(ctx, Key(id)); err != nil {
		return err
	}
	return s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) error { return tx.DeleteAssetSlot(ctx, id) })
}
