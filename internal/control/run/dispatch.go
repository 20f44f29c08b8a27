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
	// Recheck is how often background work reads the database unasked. It finds deadlines that
	// have passed and what other servers did; nothing on the way from a wake to a start waits for it.
	Recheck = 2 * time.Second

	// redialGrace lets runners hand in what they finished while the server was away.
	redialGrace = 5 * time.Second

	admissionBatch     = 256
	admissionsTogether = 8
)

// Dispatch admits wakes, ends runs whose lease has expired and turns budgets' periods, until ctx ends.
func (s *Service) Dispatch(ctx context.Context) error {
	woken, unsubscribe := s.Store.Subscribe(store.TopicWakes)
	defer unsubscribe()
	ticker := time.NewTicker(Recheck)
	defer ticker.Stop()
	began, explained := awake.Now(), awake.Now()
	for {
		s.report(ctx, "admit wakes", s.admitReady(ctx))
		select {
		case <-woken:
		case <-ticker.C:
			if awake.Now()-began > min(s.Lease, redialGrace) {
				s.report(ctx, "expire leases", s.expireLeases(ctx))
			}
			// After a sleep every runner looks offline until it has renewed.
			if awake.Now()-explained > s.Lease && awake.SleptWithin(s.Lease/2) == 0 {
				explained = awake.Now()
				s.report(ctx, "tell of runs that no runner fits", s.tellOfUnserved(ctx))
			}
			s.report(ctx, "turn budgets' periods", budget.StartNewPeriods(ctx, s.Store))
		case <-ctx.Done():
			return nil
		}
	}
}

// report logs a failure of work that the next round tries again.
func (s *Service) report(ctx context.Context, work string, err error) {
	s.Store.NoteDiskFull(err)
	control.LogFailure(ctx, s.Log, err, "cannot "+work)
}

func (s *Service) admitReady(ctx context.Context) error {
	for {
		wakes, err := s.Store.ListReadyWakes(ctx, admissionBatch)
		if err != nil {
			return err
		}
		var group errgroup.Group
		group.SetLimit(admissionsTogether)
		for _, w := range wakes {
			group.Go(func() error { return s.admit(ctx, w) })
		}
		if err := group.Wait(); err != nil || len(wakes) < admissionBatch {
			return err
		}
	}
}
