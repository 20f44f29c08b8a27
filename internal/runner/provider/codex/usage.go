package codex

import (
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// usageUpdated adds the growth of a thread's cumulative usage to the run's. There can be several threads, because
// Codex may start sub-agents.
func (s *session) usageUpdated(params usageParams) {
	total, before := params.Usage.Total.usage(), s.totals[params.ThreadID]
	if total == before {
		return
	}
	grown := total.Minus(before)
	if total.Tokens() < before.Tokens() {
		// The total went down, because Codex lost its latest counts in a crash. Count only the last request.
		grown = params.Usage.Last.usage()
	}
	s.totals[params.ThreadID] = total
	s.spent = s.spent.Plus(grown)

	s.mu.Lock()
	threadID, model := s.threadID, s.model
	s.mu.Unlock()
	s.run.Emit(wire.Event{Kind: wire.EventUsage, Name: model, Usage: new(s.spent)})
	if params.ThreadID == threadID {
		s.run.SaveThread(provider.Thread{ID: threadID, Spent: total})
	}
}

func (c tokenCounts) usage() wire.Usage {
	return wire.Usage{
		InputTokens: c.Input, CachedInputTokens: c.CachedInput, CacheWriteTokens: c.CacheWrite,
		OutputTokens: c.Output, ReasoningTokens: c.Reasoning,
	}.Bounded()
}
