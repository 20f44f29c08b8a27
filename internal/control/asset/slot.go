package asset

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// slotGrace is for a write that lands after its writer gave up, and for clocks that differ.
const slotGrace = 5 * time.Minute

const discardTime = 30 * time.Second

// ErrSlotClosed means that a writer was so slow that a sweep took it for dead.
var ErrSlotClosed = errors.New("the asset's slot was closed before it was filled")

// Key is where an asset's blob lies. The id's random end spreads the blobs over folders.
func Key(id string) string { return "assets/" + id[len(id)-2:] + "/" + id }

// OpenSlot accounts for a blob that will be written within the given time.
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

// Discard removes a blob and its slot unless an asset has them, so it is safe after a commit whose
// fate is unknown. What it cannot do now is left to a sweep.
func (s *Service) Discard(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTime)
	defer cancel()
	if err := s.discard(ctx, id); err != nil {
		s.Log.Warn("could not remove a blob that no asset uses; a sweep will try again", "asset", id, "error", err)
	}
}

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
		// Either an asset has the slot, or a sweep removed it before a late write landed.
		if _, err := s.Store.GetAsset(ctx, id); !store.IsNoRows(err) {
			return err
		}
	}
	if err := s.Blobs.Delete(ctx, Key(id)); err != nil {
		return err
	}
	return s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) error { return tx.DeleteAssetSlot(ctx, id) })
}
