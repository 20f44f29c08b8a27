package run

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/awake"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/store"
)

const (
	// Recheck is the interval at which background work polls the database, to find expired deadlines and changes made by
	// other servers. Starting a run after a wake is driven by notifications, and does not wait for a poll.
	Recheck = 2 * time.Second

	// redialGrace delays the expiry of leases after startup, so that runners can reconnect and report what they finished
	// while the server was down.
	redialGrace = 5 * time.Second

	admissionBatch     = 256
	parallelAdmissions = 8
)

// Dispatch admits wakes, ends runs whose lease has expired and starts new budget periods, until ctx ends.
func (s *Service) Dispatch(ctx context.Context) error {
	woken, unsubscribe := s.Store.Subscribe(store.TopicWakes)
	defer unsubscribe()
	ticker := time.NewTicker(Recheck)
	defer ticker.Stop()
	began, lastNotified := awake.Now(), awake.Now()
	for {
		s.logFailure(ctx, "admit wakes", s.admitReady(ctx))
		s.logFailure(ctx, "clear allowances' notices", budget.ClearIdleAllowanceNotices(ctx, s.Store))
		select {
		case <-woken:
		case <-ticker.C:
			if awake.Now()-began > min(s.Lease, redialGrace) {
				s.logFailure(ctx, "expire leases", s.expireLeases(ctx))
			}
			// After this machine wakes from sleep, every runner looks offline until it has renewed its leases, so skip the
			// notices then.
			if awake.Now()-lastNotified > s.Lease && awake.SleptWithin(s.Lease/2) == 0 {
				lastNotified = awake.Now()
				s.logFailure(ctx, "tell of runs that no runner fits", s.notifyOfUnserved(ctx))
			}
			s.logFailure(ctx, "turn budgets' periods", budget.StartNewPeriods(ctx, s.Store))
		case <-ctx.Done():
			return nil
		}
	}
}

// logFailure logs an error from background work, which the next round retries.
func (s *Service) logFailure(ctx context.Context, work string, err error) {
	s.Store.NoteDiskFull(err)
	control.LogFailure(ctx, s.Log, err, "cannot "+work)
}

// admitReady admits all wakes that are ready, a batch at a time.
func (s *Service) admitReady(ctx context.Context) error {
	for {
		wakes, err := s.Store.ListReadyWakes(ctx, admissionBatch)
		if err != nil {
			return err
		}
		var group errgroup.Group
		group.SetLimit(parallelAdmissions)
		for _, w := range wakes {
			group.Go(func() error { return s.admit(ctx, w) })
		}
		if err := group.Wait(); err != nil || len(wakes) < admissionBatch {
			return err
		}
	}
}
