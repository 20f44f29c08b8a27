package codex

import (
	"context"
	"sync"

	"github.com/belay/belay/internal/runner/provider/stdio"
)

// subAgents tracks the other threads that are in a turn.
type subAgents struct {
	mu      sync.Mutex
	working map[string]bool
	// rested receives a value when one of them ends its turn.
	rested chan struct{}
}

func (a *subAgents) set(threadID string, working bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if working {
		a.working[threadID] = true
		return
	}
	delete(a.working, threadID)
	select {
	case a.rested <- struct{}{}:
	default:
	}
}

func (a *subAgents) anyWorks() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.working) > 0
}

// awaitSubAgents lets them finish if the model has stopped with no report. Its next turn then has their answers.
func (s *session) awaitSubAgents(ctx context.Context) error {
	for s.subAgents.anyWorks() && !s.run.Reported() {
		if _, err := stdio.Receive(ctx, s.conn.Conn, s.subAgents.rested); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) isSubAgent(threadID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return threadID != "" && s.threadID != "" && threadID != s.threadID
}
