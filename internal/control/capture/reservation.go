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

// reservation is the quota that one capture has reserved. The run is charged up front, so that a capture is paid for even if
// the server crashes.
type reservation struct {
	*Service
	actor    control.Actor
	row      db.Asset
	declared int64
	// reserved is the size that is recorded in the database, and used is how many bytes have been read.
	reserved, used int64
}

// grow enlarges the reservation to at least need bytes, or returns a Failure. The company's lock makes the quota check and
// the update atomic across all runs and servers.
func (r *reservation) grow(ctx context.Context, need int64) error {
	if need > r.Limits.ResponseBytes {
		return TooLarge
	}
	var size int64
	err := r.Writer.Write(ctx, r.row.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		use, err := tx.GetCaptureUse(ctx, r.actor.RunID(), r.row.CompanyID)
		more, runRoom, companyRoom := need-r.reserved, r.Limits.RunBytes-use.RunBytes, r.Limits.CompanyBytes-use.CompanyBytes
		switch {
		case err != nil:
			return err
		case more > runRoom:
			return RunLimit
		case more > companyRoom:
			return CompanyLimit
		}
		if r.declared <= 0 {
			// The length is unknown, so reserve ahead, but at most half of the remaining quota, which other captures may need.
			more = max(more, min(max(r.reserved, firstStep), largestStep, runRoom/2, companyRoom/2, r.Limits.ResponseBytes-r.reserved))
		}
		size = r.reserved + more
		if r.reserved == 0 {
			if err := asset.OpenSlot(ctx, tx, r.row, r.Limits.Total); err != nil {
				return err
			}
		}
		return r.resize(ctx, tx, size)
	})
	if err == nil {
		r.reserved = size
	} else if _, refused := errors.AsType[Failure](err); !refused {
		return r.storageFailure(err)
	}
	return err
}

// resize sets the slot's size, which counts against the company's quota, and adjusts the run's charge to match.
func (r *reservation) resize(ctx context.Context, tx *store.Tx, size int64) error {
	open, err := tx.ReserveAssetSlot(ctx, r.row.ID, size)
	if err != nil {
		return err
	}
	if open == 0 {
		return asset.ErrSlotClosed
	}
	return tx.ChargeCapture(ctx, r.actor.RunID(), size-r.reserved)
}

func (r *reservation) storageFailure(cause error) error {
	r.Assets.Log.Warn("could not capture a response", "run", r.actor.RunID(), "asset", r.row.ID, "error", cause)
	return StorageFailure
}

// meteredReader grows the reservation as it reads, and never returns bytes that are not reserved.
type meteredReader struct {
	*reservation
	ctx  context.Context
	body io.Reader
	// failure is set if this reader ended the stream with an error. It distinguishes that case from an error in the blob store.
	failure error
}

func (m *meteredReader) Read(p []byte) (int, error) {
	n, err := m.body.Read(p)
	if err != nil && err != io.EOF {
		m.failure = TransportFailure
	} else if need := m.used + int64(n); need > m.reserved && m.failure == nil {
		m.failure = m.grow(m.ctx, need)
	}
	if m.failure != nil {
		return 0, m.failure
	}
	m.used += int64(n)
	return n, err
}
