package runner

import (
	"fmt"
	"sync"
	"time"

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

// limitTime stops the run when its time is up.
func (r *run) limitTime() *time.Timer {
	limit := secondsOr(r.start.Agent.TimeoutSeconds, defaultTimeLimit)
	return time.AfterFunc(limit, func() {
		r.stop(&stopError{wire.TimedOut, fmt.Sprintf("the run reached its time limit of %v; split the task or raise the agent's timeoutSeconds", limit)})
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
			case <-time.After(left):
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
	since   time.Time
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
	s.since, s.excuses = time.Now(), s.excuses+excuses
}

func (s *silence) length() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.excuses > 0 {
		return 0
	}
	return time.Since(s.since)
}
