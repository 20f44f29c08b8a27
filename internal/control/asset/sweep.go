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

// Sweep removes the blobs of deleted assets and of uploads whose deadline is before now, which frees their quota. It returns
// the first error.
func (s *Service) Sweep(ctx context.Context, now time.Time) (firstErr error) {
	for after := ""; ; {
		ids, err := s.Store.ListAbandonedAssetSlots(ctx, now.UnixMilli(), after, sweepBatch)
		if err != nil || len(ids) == 0 {
			return cmp.Or(firstErr, err)
		}
		for _, after = range ids {
			// Continue after a failure, so that one bad blob does not block the others.
			if err := s.discard(ctx, after); firstErr == nil {
				firstErr = err
			}
		}
	}
}

type sweepArgs struct{}

func (sweepArgs) Kind() string { return "asset_sweep" }

// InsertOpts disables retries, since the next sweep does the same work.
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
