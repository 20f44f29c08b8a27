package runner

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/awake"
	"github.com/belay/belay/internal/proc"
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
	const century = 100 * 365 * 24 * 60 * 60 // in seconds; a much larger limit would overflow time.Duration
	return time.Duration(min(int64(seconds), century)) * time.Second
}

// limitTime starts the timer that stops the run at its time limit. As with the silence limit, time during which the
// machine was suspended does not count.
func (r *run) limitTime() *awake.Timer {
	limit := secondsOr(r.start.Agent.TimeoutSeconds, defaultTimeLimit)
	return awake.AfterFunc(limit, func() {
		reason := fmt.Sprintf("the run reached its time limit of %v; split the task or raise the agent's timeoutSeconds", limit)
		r.stop(&stopError{wire.TimedOut, reason})
	})
}

// limitSilence stops the run if the agent shows no activity for its silence limit. The returned function ends the watch.
func (r *run) limitSilence() (end func()) {
	limit := secondsOr(r.start.Agent.SilenceSeconds, defaultSilenceLimit)
	r.silence.reset()
	ended := make(chan struct{})
	go func() {
		for left := limit; left > 0; left = limit - r.silence.elapsed() {
			select {
			case <-time.After(min(left, awake.ReadInterval)):
			case <-ended:
				return
			}
		}
		r.silence.expired.Store(true)
		r.stop(&stopError{wire.TimedOut, fmt.Sprintf("the agent was silent for %v; if it needs longer, raise its silenceSeconds", limit)})
	}()
	return func() { close(ended) }
}

// silenceTimer measures the time since the agent's last activity.
type silenceTimer struct {
	mu     sync.Mutex
	clock  awake.Clock
	since  time.Duration
	pauses int
	// open has the ids of the agent's commands and calls that await their results.
	open map[string]bool
	// expired is set once the timer has stopped the run.
	expired atomic.Bool
}

// follow keeps the timer stopped from an agent's command or call to its result.
func (s *silenceTimer) follow(event wire.Event) {
	const maxOpen = 1000
	s.mu.Lock()
	defer s.mu.Unlock()
	if event.Kind == wire.EventCommandResult || event.Kind == wire.EventToolResult {
		delete(s.open, event.CallID)
	} else if (event.Kind == wire.EventCommand || event.Kind == wire.EventToolCall) && len(s.open) < maxOpen {
		if s.open == nil {
			s.open = map[string]bool{}
		}
		s.open[event.CallID] = true
	}
}

// forgetCalls is for the end of a turn, which a server that the agent has started outlives.
func (s *silenceTimer) forgetCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open, s.since = nil, s.clock.Now()
}

func (s *silenceTimer) reset() { s.restart(0) }

// pause stops the timer while the agent waits for Belay. The returned function restarts it from zero.
func (s *silenceTimer) pause() (end func()) {
	s.restart(+1)
	return func() { s.restart(-1) }
}

func (s *silenceTimer) restart(pauses int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.since = s.clock.Now()
	s.pauses += pauses
}

func (s *silenceTimer) elapsed() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock.Now()
	if s.pauses > 0 || len(s.open) > 0 {
		return 0
	}
	return now - s.since
}

// reportLimit records that one of the run's process trees has met a limit of its sandbox.
func (r *run) reportLimit(resource proc.Resource) {
	outcome := "its processes were stopped"
	if resource == proc.Memory {
		outcome = "its largest process was killed"
	}
	limit := r.system.Limits.Describe(resource)
	r.events.record(wire.Event{Kind: wire.EventError, Text: fmt.Appendf(nil, "the run met %s, so %s", limit, outcome)})
}
