package capture

import (
	"context"
	"errors"
	"io"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// A response of unknown length reserves in steps that double between these sizes.
const (
	firstStep   = 1 << 20
	largestStep = 64 << 20
)

// reservation is the space that one capture holds. The run is charged for it at once, so that a
// crash cannot make a capture free.
type reservation struct {
	*Service
	actor    control.Actor
	row      db.Asset
	declared int64
	// held is what the database has, and used what has been read.
	held, used int64
}

// grow makes the reservation hold at least need bytes, or returns a Failure. The company's lock makes
// the check and the change one step for all runs and servers.
func (r *reservation) grow(ctx context.Context, need int64) error {
	if need > r.Limits.ResponseBytes {
		return TooLarge
	}
	var size int64
	err := r.Writer.Write(ctx, r.row.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		use, err := tx.GetCaptureUse(ctx, r.actor.RunID(), r.row.CompanyID)
		more, runRoom, companyRoom := need-r.held, r.Limits.RunBytes-use.RunBytes, r.Limits.CompanyBytes-use.CompanyBytes
		switch {
		case err != nil:
			return err
		case more > runRoom:
			return RunLimit
		case more > companyRoom:
			return CompanyLimit
		}
		if r.declared <= 0 {
			// A guess takes at most half of what is left, which others may really need.
			more = max(more, min(max(r.held, firstStep), largestStep, runRoom/2, companyRoom/2, r.Limits.ResponseBytes-r.held))
		}
		if size = r.held + more; r.held == 0 {
			if err := asset.OpenSlot(ctx, tx, r.row, r.Limits.Total); err != nil {
				return err
			}
		}
		return r.resize(ctx, tx, size)
	})
	if err == nil {
		r.held = size
	} else if _, refused := errors.AsType[Failure](err); !refused {
		return r.storageFailure(err)
	}
	return err
}

// resize sets what the company holds and what the run is charged.
func (r *reservation) resize(ctx context.Context, tx *store.Tx, size int64) error {
	open, err := tx.ReserveAssetSlot(ctx, r.row.ID, size)
	if err != nil {
		return err
	}
	if open == 0 {
		return asset.ErrSlotClosed
	}
	return tx.ChargeCapture(ctx, r.actor.RunID(), size-r.held)
}

func (r *reservation) storageFailure(cause error) error {
	r.Assets.Log.Warn("could not capture a response", "run", r.actor.RunID(), "asset", r.row.ID, "error", cause)
	return StorageFailure
}

// meter lets no byte through that has not been reserved.
type meter struct {
	*reservation
	ctx  context.Context
	body io.Reader
	// failure is set if it was the meter that ended the stream, and not the store that reads it.
	failure error
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.body.Read(p)
	if err != nil && err != io.EOF {
		m.failure = TransportFailure
	} else if need := m.used + int64(n); need > m.held && m.failure == nil {
		m.failure = m.grow(m.ctx, need)
	}
	if m.failure != nil {
		return 0, m.failure
	}
	m.used += int64(n)
	return n, err
}
