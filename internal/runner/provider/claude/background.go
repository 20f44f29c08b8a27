package claude

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// noticeGrace is how long Claude Code gets to start the turn in which it tells its model that a task has ended.
	noticeGrace = 2 * time.Second
	// commandWait is how long a turn waits for background commands, which may be servers that never end.
	commandWait = 10 * time.Minute
	aliveEvery  = 5 * time.Second
)

type backgroundTask struct {
	Type string `json:"task_type"`
	// Ambient marks Claude Code's own housekeeping.
	Ambient bool `json:"ambient"`
}

// background follows the sub-agents and commands that outlive a reply. Claude Code starts a turn by itself when one ends.
type background struct {
	mu    sync.Mutex
	tasks []backgroundTask
	// used is set once the session has had a task, and busy while Claude Code is in a turn.
	used, busy bool
	changed    chan struct{}
}

func (b *background) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	b.used = b.used || len(b.tasks) > 0
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

func (b *background) wasUsed() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// patience returns a channel that says when to stop waiting for a further turn, or nil if only the run's limits do.
func (b *background) patience() <-chan time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.busy, slices.ContainsFunc(b.tasks, func(task backgroundTask) bool { return task.Type != "local_bash" }):
		return nil
	case len(b.tasks) > 0:
		return time.After(commandWait)
	}
	return time.After(noticeGrace)
}

// awaitBackground keeps Belay's turn open while the model, having made no report, waits for its background tasks. It
// returns the outcome of the last turn that they led to, or an error if ctx or the process ended.
func (s *session) awaitBackground(ctx context.Context) (outcome, err error) {
	if !s.background.wasUsed() || s.run.Reported() {
		return nil, nil
	}
	alive := time.NewTicker(aliveEvery)
	defer alive.Stop()
	s.steering.Begin()
	for enough := s.background.patience(); ; {
		select {
		case <-alive.C:
			if enough != nil {
				s.run.Alive()
			}
		case <-s.background.changed:
			enough = s.background.patience()
		case outcome = <-s.outcomes:
			if outcome != nil || s.run.Reported() {
				return outcome, nil
			}
			s.steering.Begin()
			enough = s.background.patience()
		case <-enough:
			if enough = nil; s.steering.EndIfNonePending() {
				return nil, nil
			}
		case <-s.conn.Ended():
			return nil, s.conn.EndReason()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
