package runner

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// steerRetry is the delay before retrying a comment that the agent did not accept, for example because no turn had begun.
const steerRetry = 200 * time.Millisecond

// steerGrace is how long a tool call waits for a comment that is being sent to the agent. The agent's confirmation and
// the model's next tool call arrive over different channels, so the call can come first. The wait is bounded because
// the agent may instead be holding the comment until this call returns.
const steerGrace = 250 * time.Millisecond

// steering holds the comments that the hub has sent for a live run, without duplicates.
type steering struct {
	mu       sync.Mutex
	comments []wire.Steer
	arrived  chan struct{}
	// attemptDone is closed when the latest attempt to send a comment to the agent has finished and its event is recorded.
	attemptDone chan struct{}
}

func (s *steering) beginAttempt() (end func()) {
	done := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attemptDone = done
	return func() { close(done) }
}

// awaitAttempt waits up to steerGrace for the current attempt to send a comment, if there is one.
func (s *steering) awaitAttempt(ctx context.Context) {
	s.mu.Lock()
	done := s.attemptDone
	s.mu.Unlock()
	if done == nil {
		return
	}
	select {
	case <-done:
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

// await waits for the comment with the given index. It returns false if ctx ends first.
func (s *steering) await(ctx context.Context, index int) (wire.Steer, bool) {
	for {
		s.mu.Lock()
		comments := s.comments
		s.mu.Unlock()
		if index < len(comments) {
			return comments[index], true
		}
		select {
		case <-s.arrived:
		case <-ctx.Done():
			return wire.Steer{}, false
		}
	}
}

// steerInto sends the hub's comments to the session, in order, until the returned function is called. A comment that
// does not reach the agent stays undelivered on the server, which then starts another run for it.
func (r *run) steerInto(session provider.Session) (end func()) {
	steerer, ok := session.(provider.Steerer)
	if !ok {
		return func() {}
	}
	ctx, cancel := context.WithCancel(r.ctx)
	var sending sync.WaitGroup
	sending.Go(func() {
		for index := 0; ; index++ {
			comment, arrived := r.steering.await(ctx, index)
			if !arrived || !r.steer(ctx, steerer, comment) {
				return
			}
		}
	})
	return func() { cancel(); sending.Wait() }
}

func (r *run) steer(ctx context.Context, steerer provider.Steerer, comment wire.Steer) bool {
	attempt := func() bool {
		defer r.steering.beginAttempt()()
		if steerer.Steer(ctx, comment.Text) != nil {
			return false
		}
		r.events.record(wire.Event{Kind: wire.EventSteered, CallID: comment.CommentID})
		return true
	}
	for !attempt() {
		select {
		case <-time.After(steerRetry):
		case <-ctx.Done():
			return false
		}
	}
	return true
}
