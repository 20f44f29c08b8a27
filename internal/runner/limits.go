package runner

import (
	"fmt"
	"sync"
	"time"

	"github.com/belay/belay/internal/awake"
	"github.com/belay/belay/internal/wire"
)

const (
	defaultTimeLimit    = 2 * time.Hour
	defaultSilenceLimit = 15 * time.Minute
	pushLimit           = 10 * time.Minute
)

func secondsOr(seconds int, fallback time.Duration) time.Duration {
	if seconds <= 0 {
		return fallback
	}
	const century = 100 * 365 * 24 * 60 * 60 // more would overflow
	return time.Duration(min(int64(seconds), century)) * time.Second
}

// limitTime stops the run when its time is up. Like its silence, its time leaves out any that the machine slept.
func (r *run) limitTime() *awake.Timer {
	limit := secondsOr(r.start.Agent.TimeoutSeconds, defaultTimeLimit)
	return awake.AfterFunc(limit, func() {
		reason := fmt.Sprintf("the run reached its time limit of %v; split the task or raise the agent's timeoutSeconds", limit)
		r.stop(&stopError{wire.TimedOut, reason})
	})
}

// limitSilence stops the run if the agent goes quiet before the returned function is called.
func (r *run) limitSilence() (end func()) {
	limit := secondsOr(r.start.Agent.SilenceSeconds, defaultSilenceLimit)
	r.silence.reset()
	ended := make(chan struct{})
	go func() {
		for left := limit; left > 0; left = limit - r.silence.length() {
			select {
			case <-time.After(min(left, awake.ReadInterval)):
			case <-ended:
				return
			}
		}
		r.stop(&stopError{wire.TimedOut, fmt.Sprintf("the agent was silent for %v; if it needs longer, raise its silenceSeconds", limit)})
	}()
	return func() { close(ended) }
}

// silence measures how long the agent has shown no sign of life.
type silence struct {
	mu      sync.Mutex
	clock   awake.Clock
	since   time.Duration
	excuses int
}

func (s *silence) reset() { s.note(0) }

// excuse stops the clock, while the agent waits for Belay, until the returned function is called.
func (s *silence) excuse() (end func()) {
	s.note(+1)
	return func() { s.note(-1) }
}

func (s *silence) note(excuses int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.since, s.excuses = s.clock.Now(), s.excuses+excuses
}

func (s *silence) length() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock.Now()
	if s.excuses > 0 {
		return 0
	}
	return now - s.since
}
