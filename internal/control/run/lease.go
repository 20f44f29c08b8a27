package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/awake"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// Renew extends a runner's leases.
func (s *Service) Renew(ctx context.Context, by *fleet.HostSession, in wire.Renew) (reply wire.Renewed, err error) {
	renewal := store.Renewal{RunnerID: by.Holder, Duration: s.Lease, Before: by.Touch}
	renewal.Patience = time.Duration(in.PatienceMs) * time.Millisecond
	for _, lease := range in.Leases {
		renewal.Leases = append(renewal.Leases, store.Lease(lease))
	}
	reply.Lost, reply.Locked, err = s.Store.RenewLeases(ctx, renewal)
	return reply, err
}

// Held returns the ids of the runs that are leased to a runner, and a Stop message for each of those runs that has been
// asked to stop.
func (s *Service) Held(ctx context.Context, runnerID string) (held []string, stops []wire.Stop, err error) {
	rows, err := s.Store.ListRunnerRuns(ctx, runnerID)
	for _, row := range rows {
		held = append(held, row.ID)
		if row.StopReason != "" {
			stops = append(stops, wire.Stop{Lease: wire.Lease{RunID: row.ID, Fence: row.Fence}, Reason: row.StopReason})
		}
	}
	return held, stops, err
}

// Reconcile marks as interrupted the runs that are leased to a runner but missing from held, the runner's own list.
func (s *Service) Reconcile(ctx context.Context, of *fleet.HostSession, held []wire.Lease) error {
	rows, err := s.Store.ListRunnerRuns(ctx, of.Holder)
	if err != nil {
		return err
	}
	var failures []error
	for _, row := range rows {
		if row.StartedAt < of.Since || slices.Contains(held, wire.Lease{RunID: row.ID, Fence: row.Fence}) {
			continue
		}
		err := s.change(ctx, row.ID, func(ctx context.Context, tx *store.Tx, row db.Run) error {
			return interrupt(ctx, tx, row, "its runner was restarted")
		})
		if err != nil {
			failures = append(failures, fmt.Errorf("run %s: %w", row.ID, err))
		}
	}
	return errors.Join(failures...)
}

// expireLeases ends the runs whose lease has expired. Time that this server's machine spent asleep does not count, since no
// runner could renew here. Another server that stayed awake does count it, and may end the run.
func (s *Service) expireLeases(ctx context.Context) error {
	due := store.Now() - awake.SleptWithin(s.Lease).Milliseconds()
	rows, err := s.Store.ListExpiredRuns(ctx, due)
	if err != nil {
		return err
	}
	// A run that cannot be ended must not keep the others from expiring.
	var failures []error
	for _, row := range rows {
		err := s.change(ctx, row.ID, func(ctx context.Context, tx *store.Tx, row db.Run) error {
			if ended, err := tx.EndOverdueLease(ctx, row.ID, due); ended == 0 || err != nil {
				return err
			}
			return interrupt(ctx, tx, row, "its runner stopped renewing the lease")
		})
		if err != nil {
			failures = append(failures, fmt.Errorf("run %s: %w", row.ID, err))
		}
	}
	return errors.Join(failures...)
}

// interrupt ends a run as interrupted, because no result is expected from its runner. It does nothing if the run is not running.
func interrupt(ctx context.Context, tx *store.Tx, row db.Run, reason string) error {
	if row.Status != enum.RunRunning {
		return nil
	}
	facts, err := factsOf(row)
	if err != nil {
		return err
	}
	facts.GivenUp = true
	if err := tx.SetRunFacts(ctx, row.ID, row.EventCount, jsonx.Encode(facts)); err != nil {
		return err
	}
	return finish(ctx, tx, row, wire.Result{Ending: wire.Interrupted, Reason: reason})
}

// change runs fn in a write transaction on one run. It locks the run too, whose plain events are stored without the company's lock.
func (s *Service) change(ctx context.Context, runID string, fn func(context.Context, *store.Tx, db.Run) error) error {
	seen, companyID, err := find(control.System, runID)(ctx, s.Store.Queries)
	if err != nil {
		return err
	}
	return s.Store.Write(ctx, companyID, func(ctx context.Context, tx *store.Tx) error {
		if err := tx.LockRun(ctx, seen.ID); err != nil {
			return err
		}
		row, _, err := find(control.System, runID)(ctx, tx.Queries)
		if err != nil {
			return err
		}
		return fn(ctx, tx, row)
	})
}

// RequireLease fails unless the run was leased to this runner with this fence number.
func RequireLease(ctx context.Context, q *db.Queries, runnerID string, lease wire.Lease) error {
	row, err := q.GetRunHolder(ctx, lease.RunID)
	if store.IsNoRows(err) || err == nil && (row.RunnerID != runnerID || row.Fence != lease.Fence) {
		return control.NotBound("this runner does not hold the run")
	}
	return err
}
