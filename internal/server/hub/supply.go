package hub

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/wire"
)

// supply sends work to the runner until ctx ends: new runs whenever it has capacity, and also stop requests, comments and
// jobs. All of these are read from the database, so a new link resends anything that an old link may have lost.
func (s *session) supply(ctx context.Context, once bool) {
	runs, unsubscribeRuns := s.Store.Subscribe(store.TopicRuns)
	defer unsubscribeRuns()
	wakes, unsubscribeWakes := s.Store.Subscribe(store.TopicWakes)
	defer unsubscribeWakes()
	ticker := time.NewTicker(run.Recheck)
	defer ticker.Stop()
	var jobs sync.WaitGroup
	defer jobs.Wait()
	asked, unsubscribeJobs := s.Store.Subscribe(store.TopicJobs)
	defer unsubscribeJobs()
	link, steered := s.link.Load(), map[wire.Steer]bool{}
	for err := errors.Join(s.sendRuns(ctx, link, once), s.sendJobs(ctx, link, &jobs)); ctx.Err() == nil; {
		if errors.Is(err, fleet.ErrSuperseded) || errors.Is(err, wire.ErrClosed) {
			s.peer.Close()
			return
		} else if err != nil {
			control.LogFailure(ctx, s.Log, err, "cannot give runs to a runner", "runner", link.Holder)
		}
		select {
		case <-runs:
			err = s.sendRuns(ctx, link, once)
		case <-wakes:
			err = s.steer(ctx, link, steered)
		case <-asked:
			err = s.sendJobs(ctx, link, &jobs)
		case <-ticker.C:
			err = errors.Join(s.sendRuns(ctx, link, once), s.steer(ctx, link, steered), s.sendJobs(ctx, link, &jobs))
		case <-ctx.Done():
		}
	}
}

func (s *session) sendRuns(ctx context.Context, link *fleet.HostSession, once bool) error {
	if err := s.Fleet.Current(ctx, link); err != nil {
		return err
	}
	held, stops, err := s.Runs.Held(ctx, link.Holder)
	if err != nil {
		return err
	}
	s.forgetFilesExcept(held)
	for _, stop := range stops {
		if err := s.peer.Send(ctx, wire.Message{Stop: &stop}); err != nil {
			return err
		}
	}
	s.claiming.Lock()
	defer s.claiming.Unlock()
	free := link.MaxRuns - len(held)
	// Send no runs to a runner that has stopped renewing its leases. A hung runner would otherwise be sent the retries of
	// the very runs that it lost.
	late := time.Since(*s.heard.Load()) > max(s.Runs.Lease/2, run.Recheck)
	if free <= 0 || s.draining || late || s.stopping.Err() != nil {
		return nil
	}
	if once {
		free = 1
	}
	clock := s.clock.Load()
	return s.Runs.Claim(ctx, link, free, func(start *wire.Start) error {
		start.ServerURL, start.Clock, s.draining = s.ServerURL, clock, once
		return s.peer.Send(ctx, wire.Message{Start: start})
	})
}

func (s *session) steer(ctx context.Context, link *fleet.HostSession, sent map[wire.Steer]bool) error {
	news, err := s.Runs.UnseenComments(ctx, link.Holder, sent)
	for i := 0; i < len(news) && err == nil; i++ {
		err = s.peer.Send(ctx, wire.Message{Steer: &news[i]})
	}
	return err
}
