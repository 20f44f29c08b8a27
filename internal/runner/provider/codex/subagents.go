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

// Turn implements provider.Session. If the model stops with no report while its sub-agents work, it gets a further turn
// once they have stopped.
func (s *session) Turn(ctx context.Context, prompt string) error {
	for {
		if err := s.takeTurn(ctx, prompt); err != nil || !s.subAgents.anyWorks() || s.run.Reported() {
			return err
		}
		for s.subAgents.anyWorks() {
			if _, err := stdio.Receive(ctx, s.conn.Conn, s.subAgents.rested); err != nil {
				return err
			}
		}
		prompt = "Your sub-agents have stopped. Collect their answers, and go on."
	}
}

func (s *session) isSubAgent(threadID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return threadID != "" && s.threadID != "" && threadID != s.threadID
}
