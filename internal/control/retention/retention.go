// Package retention removes runs' events and captured results once they are old, and the events of deleted issues.
package retention

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

const (
	interval = 10 * time.Minute
	batch    = 100
	// stoppingWait is how long a deleted issue's trials get to end before their events are looked at again.
	stoppingWait = 2 * time.Second
	// lateEventsLimit is how long a runner that was given up on gets to report on a deleted issue's run.
	lateEventsLimit = 24 * time.Hour
	// eventsPerTransaction is the maximum number of events deleted in one transaction. A transaction must be short, since it
	// blocks the company's other writes.
	eventsPerTransaction = 2000
)

// Periods say how long run events and captured tool results are kept. Zero means for ever.
type Periods struct{ Events, Captures time.Duration }

// Service deletes data that is older than its retention period.
type Service struct {
	Periods
	Store  *store.Store
	Assets *asset.Service
	Log    *slog.Logger
}

// Sweep deletes the events and captured results that have expired by now.
func (s *Service) Sweep(ctx context.Context, now time.Time) error {
	// Run both deletions, even if the first fails.
	return errors.Join(
		drain(ctx, now, s.Events, s.Store.ListRunsWithOldEvents, func(ctx context.Context, old db.ListRunsWithOldEventsRow) error {
			return s.deleteEventBatch(ctx, old.CompanyID, old.ID)
		}),
		drain(ctx, now, s.Captures, s.Store.ListOldCaptures, s.removeCapture),
	)
}

// drain lists and removes the rows that are older than period, a batch at a time, until none is left. A zero period removes
// nothing.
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

// freeEvents deletes the events of a deleted issue's runs.
func (s *Service) freeEvents(ctx context.Context, job *river.Job[issue.FreeEventsArgs]) error {
	for {
		runs, err := s.Store.ListRunsOfDeletedIssue(ctx, job.Args.IssueID, batch)
		if err != nil || len(runs) == 0 {
			return err
		}
		var waits []time.Duration
		for _, row := range runs {
			if wait := waitForEvents(row, time.Now()); wait > 0 {
				waits = append(waits, wait)
			} else if err := s.deleteEventBatch(ctx, row.CompanyID, row.ID); err != nil && !fault.Is(err, fault.NotFound) {
				return err
			}
		}
		if len(waits) == len(runs) {
			return river.JobSnooze(slices.Min(waits))
		}
	}
}

// waitForEvents returns how long to leave a run that may get more events, or zero. They could not follow deleted ones, and their
// usage would go uncharged.
func waitForEvents(row db.ListRunsOfDeletedIssueRow, now time.Time) time.Duration {
	if row.EndedAt == 0 { // a trial that has been told to stop
		return stoppingWait
	}
	if facts, err := jsonx.Decode[run.Facts](row.Facts); err == nil && facts.GivenUp && now.Sub(store.Time(row.EndedAt)) < lateEventsLimit {
		return interval
	}
	return 0
}

// deleteEventBatch deletes up to eventsPerTransaction of a run's events. It deletes from the end, so that the remaining
// events are numbered without a gap. The first batch also deletes the run's patch and logs the expiry.
func (s *Service) deleteEventBatch(ctx context.Context, companyID, runID string) error {
	return s.Store.Write(ctx, companyID, func(ctx context.Context, tx *store.Tx) error {
		row, err := tx.GetRun(ctx, runID)
		if err != nil {
			return err
		}
		left := max(row.EventCount-eventsPerTransaction, 0)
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

// InsertOpts turns retries off, since the sweep runs again at the next interval anyway.
func (sweepArgs) InsertOpts() river.InsertOpts { return river.InsertOpts{MaxAttempts: 1} }

// Schedule registers the jobs. If one times out, its next try or the next sweep deletes the rest.
func (s *Service) Schedule(jobs *store.Jobs) {
	river.AddWorker(jobs.Workers, river.WorkFunc(s.freeEvents))
	river.AddWorker(jobs.Workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[sweepArgs]) error {
		control.LogFailure(ctx, s.Log, s.Sweep(ctx, time.Now()), "cannot remove what is past its retention")
		return nil
	}))
	if s.Periods != (Periods{}) {
		jobs.Every(interval, sweepArgs{})
	}
}
