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

// steerGrace is how long a tool call waits for a comment that is being passed. An agent says that its model
// has the comment by another road than that model's next call, but it may also hold the comment until this call ends.
const steerGrace = 250 * time.Millisecond

// steering holds the comments that the hub has passed on for a run, once each.
type steering struct {
	mu       sync.Mutex
	comments []wire.Steer
	arrived  chan struct{}
	// passed is closed once the latest attempt to pass a comment is over and recorded.
	passed chan struct{}
}

func (s *steering) beginPassing() (end func()) {
	passed := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passed = passed
	return func() { close(passed) }
}

func (s *steering) settle(ctx context.Context) {
	s.mu.Lock()
	passed := s.passed
	s.mu.Unlock()
	if passed == nil {
		return
	}
	select {
	case <-passed:
	case <-time.After(steerGrace):
	case <-ctx.Done():
	}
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
			if !arrived || !r.steer(ctx, steerer, comment) {
				return
			}
		}
	})
	return func() { cancel(); passing.Wait() }
}

func (r *run) steer(ctx context.Context, steerer provider.Steerer, comment wire.Steer) bool {
	pass := func() bool {
		defer r.steering.beginPassing()()
		if steerer.Steer(ctx, comment.Text) != nil {
			return false
		}
		r.events.record(wire.Event{Kind: wire.EventSteered, CallID: comment.CommentID})
		return true
	}
	for !pass() {
		select {
		case <-time.After(steerRetry):
		case <-ctx.Done():
			return false
		}
	}
	return true
}
