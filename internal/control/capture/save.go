package capture

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/store"
)

// settleTime is for the accounts, which are put right even if the caller has gone.
const settleTime = 30 * time.Second

// save streams body, which starts with head, into an asset. Its error is a Failure or ErrSuperseded.
func (r *reservation) save(
	ctx context.Context, body io.Reader, head []byte, also func(context.Context, *store.Tx, Result) error,
) (Result, error) {
	if err := r.grow(ctx, max(r.declared, int64(len(head)))); err != nil {
		return Result{}, err
	}
	metered := &meter{reservation: r, ctx: ctx, body: body}
	err := r.Assets.Put(ctx, &r.row, metered)
	ended := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTime)
	defer cancel()
	switch {
	case metered.failure != nil:
		// The store never saw the end, so it has nothing. The run keeps the charge.
		r.Assets.Discard(ctx, r.row.ID)
		return Result{}, metered.failure
	case err != nil:
		// The write may land yet, so the company holds the space until a sweep has deleted the object.
		r.settle(ctx, max(r.declared, r.used))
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
		r.settle(ctx, 0)
		r.Assets.Discard(ctx, r.row.ID)
		return Result{}, ErrSuperseded
	}
	// The commit may have happened for all that. Neither step touches a slot that it filled, and
	// after them it can no longer happen, so the read that follows is final.
	r.settle(ctx, r.row.ByteSize)
	r.Assets.Discard(ctx, r.row.ID)
	if _, lookup := r.Assets.Store.GetAsset(ctx, r.row.ID); lookup == nil {
		return result, nil
	}
	return Result{}, r.storageFailure(err)
}

// settle gives back what a capture that failed had reserved beyond size.
func (r *reservation) settle(ctx context.Context, size int64) {
	if size == r.held {
		return
	}
	err := r.Writer.Write(ctx, r.row.CompanyID, func(ctx context.Context, tx *store.Tx) error { return r.resize(ctx, tx, size) })
	if err != nil && !errors.Is(err, asset.ErrSlotClosed) {
		r.Assets.Log.Warn("could not give a run back the space that a capture did not use", "run", r.actor.RunID(), "error", err)
	}
}
