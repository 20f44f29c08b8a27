package capture

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/store"
)

// cleanupTimeout limits the final commit or quota refund, which runs even if the caller's context has ended.
const cleanupTimeout = 30 * time.Second

// save streams body, which starts with head, into an asset. Its error is a Failure or ErrSuperseded.
func (r *reservation) save(
	ctx context.Context, body io.Reader, head []byte, also func(context.Context, *store.Tx, Result) error,
) (Result, error) {
	if err := r.grow(ctx, max(r.declared, int64(len(head)))); err != nil {
		return Result{}, err
	}
	metered := &meteredReader{reservation: r, ctx: ctx, body: body}
	err := r.Assets.Put(ctx, &r.row, metered)
	ended := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	switch {
	case metered.failure != nil:
		// The upload was aborted, so the blob store has no object. The run stays charged.
		r.Assets.Discard(ctx, r.row.ID)
		return Result{}, metered.failure
	case err != nil:
		// The write may still complete, so the space counts against the company's quota until a sweep has deleted the object.
		r.shrink(ctx, max(r.declared, r.used))
		if ended {
			return Result{}, TransportFailure
		}
		return Result{}, r.storageFailure(err)
	}
	return r.commit(ctx, Reference(asset.View(r.row), head), also)
}

func (r *reservation) commit(ctx context.Context, result Result, also func(context.Context, *store.Tx, Result) error) (Result, error) {
	err := r.Writer.Write(ctx, r.row.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		r.row.CreatedAt = tx.Now
		if err := r.resize(ctx, tx, r.row.ByteSize); err != nil {
			return err
		}
		if err := asset.Commit(ctx, tx, r.row); err != nil {
			return err
		}
		if err := asset.Record(ctx, tx, r.actor, r.row, "created"); err != nil || also == nil {
			return err
		}
		return also(ctx, tx, result)
	})
	if err == nil {
		return result, nil
	}
	if errors.Is(err, ErrSuperseded) {
		r.shrink(ctx, 0)
		r.Assets.Discard(ctx, r.row.ID)
		return Result{}, ErrSuperseded
	}
	// The transaction may have committed despite the error. If it did, shrink and Discard leave the filled slot alone. If it
	// did not, it no longer can once the slot is discarded. Either way, the lookup below gives the final answer.
	r.shrink(ctx, r.row.ByteSize)
	r.Assets.Discard(ctx, r.row.ID)
	if _, lookup := r.Assets.Store.GetAsset(ctx, r.row.ID); lookup == nil {
		return result, nil
	}
	return Result{}, r.storageFailure(err)
}

// shrink reduces a failed capture's reservation to size, and refunds the rest.
func (r *reservation) shrink(ctx context.Context, size int64) {
	if size == r.reserved {
		return
	}
	err := r.Writer.Write(ctx, r.row.CompanyID, func(ctx context.Context, tx *store.Tx) error { return r.resize(ctx, tx, size) })
	if err != nil && !errors.Is(err, asset.ErrSlotClosed) {
		r.Assets.Log.Warn("could not give a run back the space that a capture did not use", "run", r.actor.RunID(), "error", err)
	}
}
