// Package retention removes runs' events and captured results once they are old.
package retention

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

const (
	interval = 10 * time.Minute
	batch    = 100
	// eventsAtOnce keeps a unit of work short, since it holds up the company's other writes.
	eventsAtOnce = 2000
)

// Periods say how long each kind is kept. Zero is for ever.
type Periods struct{ Events, Captures time.Duration }

// Service applies the periods.
type Service struct {
	Periods
	Store  *store.Store
	Assets *asset.Service
	Log    *slog.Logger
}

// Sweep removes what is past its period at the given time.
func (s *Service) Sweep(ctx context.Context, now time.Time) error {
	// Each runs even if the other fails.
	return errors.Join(
		drain(ctx, now, s.Events, s.Store.ListRunsWithOldEvents, s.shorten),
		drain(ctx, now, s.Captures, s.Store.ListOldCaptures, s.removeCapture),
	)
}

func drain[T any](ctx context.Context, now time.Time, period time.Duration,
	list func(ctx context.Context, before, limit int64) ([]T, error), remove func(context.Context, T) error,
) error {
	for period > 0 {
		rows, err := list(ctx, now.Add(-period).UnixMilli(), batch)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			if err := remove(ctx, row); err != nil && !fault.Is(err, fault.NotFound) {
				return err
			}
		}
	}
	return nil
}

// shorten removes events from a run's end, so that those which are left never have a gap.
func (s *Service) shorten(ctx context.Context, old db.ListRunsWithOldEventsRow) error {
	return s.Store.Write(ctx, old.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		row, err := tx.GetRun(ctx, old.ID)
		if err != nil {
			return err
		}
		left := max(row.EventCount-eventsAtOnce, 0)
		if err := tx.DeleteRunEventsAfter(ctx, row.ID, left); err != nil {
			return err
		}
		if err := tx.ShortenRunEvents(ctx, row.ID, left, tx.Now); err != nil || row.EventsExpiredAt > 0 {
			return err
		}
		if err := tx.DeleteRunPatch(ctx, row.ID); err != nil {
			return err
		}
		return audit.Record(ctx, tx, control.System, audit.Subject{CompanyID: row.CompanyID, Type: "run", ID: row.ID}, "events_expired", nil)
	})
}

func (s *Service) removeCapture(ctx context.Context, row db.Asset) error {
	_, err := s.Assets.Delete(ctx, control.System, row.ID)
	return err
}

type sweepArgs struct{}

func (sweepArgs) Kind() string { return "retention_sweep" }

// InsertOpts asks for no retries, since the next sweep is one.
func (sweepArgs) InsertOpts() river.InsertOpts { return river.InsertOpts{MaxAttempts: 1} }

// Schedule adds the periodic sweep. One that runs out of time leaves the rest to the next.
func (s *Service) Schedule(jobs *store.Jobs) {
	river.AddWorker(jobs.Workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[sweepArgs]) error {
		control.LogFailure(ctx, s.Log, s.Sweep(ctx, time.Now()), "cannot remove what is past its retention")
		return nil
	}))
	if s.Periods != (Periods{}) {
		jobs.Every(interval, sweepArgs{})
	}
}
