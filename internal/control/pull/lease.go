package pull

import (
	"context"
	"sync"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/store"
)

// Run polls the forges until ctx ends, whenever there is something to poll and no other server does it.
func (s *Service) Run(ctx context.Context) error {
	signalled, unsubscribe := s.Store.Subscribe(store.TopicForges)
	defer unsubscribe()
	for {
		leads, err := s.takeLease(ctx)
		control.LogFailure(ctx, s.Log, err, "cannot take the lease for polling forges")
		if leads {
			s.lead(ctx)
		}
		select {
		case <-signalled:
		case <-time.After(min(s.Poll, s.Runs.Lease)):
		case <-ctx.Done():
			return nil
		}
	}
}

// takeLease takes or renews the lease, if there is anything to poll.
func (s *Service) takeLease(ctx context.Context) (taken bool, err error) {
	if work, err := s.Store.HasForgeWork(ctx); !work || err != nil {
		return false, err
	}
	err = s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) error {
		rows, err := tx.LeaseForgePoller(ctx, s.ServerID, tx.Now+s.Runs.Lease.Milliseconds(), tx.Now)
		taken = rows > 0
		return err
	})
	return taken && err == nil, err
}

// lead polls for as long as the lease can be renewed, and then hands it on.
func (s *Service) lead(ctx context.Context) {
	leading, stop := context.WithCancel(ctx)
	var polling sync.WaitGroup
	polling.Go(func() { newPoller(s).run(leading) })
	for leads := true; leads; {
		select {
		case <-time.After(s.Runs.Lease / 3):
			leads, _ = s.takeLease(ctx) // Run logs an error that lasts
		case <-ctx.Done():
			leads = false
		}
	}
	stop()
	polling.Wait()
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.Store.Write(releasing, store.NoCompany, func(ctx context.Context, tx *store.Tx) error { // otherwise the lease runs out
		tx.Notify(store.TopicForges)
		return tx.ReleaseForgePoller(ctx, s.ServerID)
	})
}
