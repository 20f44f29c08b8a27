package runner

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// steerRetry is the pause after an agent could not be steered, as before its turn has begun.
const steerRetry = 200 * time.Millisecond

// steering holds the comments that the hub has passed on for a run, once each.
type steering struct {
	mu       sync.Mutex
	comments []wire.Steer
	arrived  chan struct{}
}

func (s *steering) add(comment wire.Steer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(s.comments, func(c wire.Steer) bool { return c.CommentID == comment.CommentID }) {
		s.comments = append(s.comments, comment)
	}
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

// await returns the comment at the given place once there is one.
func (s *steering) await(ctx context.Context, place int) (wire.Steer, bool) {
	for {
		s.mu.Lock()
		comments := s.comments
		s.mu.Unlock()
		if place < len(comments) {
			return comments[place], true
		}
		select {
		case <-s.arrived:
		case <-ctx.Done():
			return wire.Steer{}, false
		}
	}
}

// steerInto passes the hub's comments to the session, in order, until the returned function is called.
// One that does not get through stays undelivered, and so starts another run.
func (r *run) steerInto(session provider.Session) (end func()) {
	steerer, can := session.(provider.Steerer)
	if !can {
		return func() {}
	}
	ctx, cancel := context.WithCancel(r.ctx)
	var passing sync.WaitGroup
	passing.Go(func() {
		for place := 0; ; place++ {
			comment, arrived := r.steering.await(ctx, place)
			if !arrived || !steer(ctx, steerer, comment.Text) {
				return
			}
			r.events.record(wire.Event{Kind: wire.EventSteered, CallID: comment.CommentID})
		}
	})
	return func() { cancel(); passing.Wait() }
}

func steer(ctx context.Context, steerer provider.Steerer, text string) bool {
	for steerer.Steer(ctx, text) != nil {
		select {
		case <-time.After(steerRetry):
		case <-ctx.Done():
			return false
		}
	}
	return true
}
