package asset

import (
	"cmp"
	"context"
	"time"

	"github.com/riverqueue/river"

	"github.com/belay/belay/internal/store"
)

const (
	sweepInterval = time.Minute
	sweepBatch    = 200
)

// Sweep removes the blobs of deleted assets and of writers that were presumed dead by now, and so
// frees their reservations. One blob that cannot be deleted does not hold up the others.
func (s *Service) Sweep(ctx context.Context, now time.Time) (firstErr error) {
	for after := ""; ; {
		ids, err := s.Store.ListAbandonedAssetSlots(ctx, now.UnixMilli(), after, sweepBatch)
		if err != nil || len(ids) == 0 {
			return cmp.Or(firstErr, err)
		}
		for _, after = range ids {
			// One asset that cannot be removed must not keep the others.
			if err := s.discard(ctx, after); firstErr == nil {
				firstErr = err
			}
		}
	}
}

type sweepArgs struct{}

func (sweepArgs) Kind() string { return "asset_sweep" }

// InsertOpts asks for no retries, since the next sweep is one.
func (sweepArgs) InsertOpts() river.InsertOpts { return river.InsertOpts{MaxAttempts: 1} }

// Schedule adds the periodic sweep.
func (s *Service) Schedule(jobs *store.Jobs) {
	river.AddWorker(jobs.Workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[sweepArgs]) error {
		if err := s.Sweep(ctx, time.Now()); err != nil && ctx.Err() == nil {
			s.Log.Warn("could not remove every blob that no asset uses; the next sweep will try again", "error", err)
		}
		return nil
	}))
	jobs.Every(sweepInterval, sweepArgs{})
}
