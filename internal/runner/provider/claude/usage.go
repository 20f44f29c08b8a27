package claude

import (
	"math"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// meter counts a run's tokens as they stream, and squares them with the running totals in each
// result, which also cover requests that Claude Code does not show, and give a cost.
type meter struct {
	run      *provider.Run
	threadID string
	model    string
	// base is where the running totals stood when they were last read. It has a cost only if that is known to be theirs.
	base wire.Usage
	// settled is the run's usage up to then, done that of the replies since, and current that of the reply under way.
	settled, done wire.Usage
	current       tokenCounts
}

func (m *meter) streamed(l line) {
	switch event := l.Event; event.Type {
	case "message_start":
		m.model, m.done, m.current = event.Message.Model, m.live(), event.Message.Usage
	case "message_delta":
		c, u := m.current, event.Usage
		m.current = tokenCounts{max(c.Input, u.Input), max(c.CacheRead, u.CacheRead), max(c.CacheWrite, u.CacheWrite), max(c.Output, u.Output)}
	default:
		return
	}
	m.emit(provider.Sum(m.settled, m.live()))
	totals := provider.Sum(m.base, m.live())
	totals.ReportedCostMicros = 0
	m.run.Keep(provider.Thread{ID: m.threadID, Spent: totals})
}

// live is what has streamed since the last result.
func (m *meter) live() wire.Usage { return provider.Sum(m.done, m.current.usage()) }

func (m *meter) settle(models map[string]modelUsage) {
	var totals wire.Usage
	priced := true
	for _, model := range models {
		usage := tokenCounts{model.Input, model.CacheRead, model.CacheWrite, model.Output}.usage()
		usage.ReasoningTokens, usage.ReportedCostMicros = model.Thinking, int64(math.Round(model.Dollars*1e6))
		totals, priced = provider.Sum(totals, usage), priced && model.CostBasis != "unknown"
	}
	if provider.Tokens(totals) <= 0 {
		return
	}
	if !priced {
		// For a model that it does not know, Claude Code makes a price up.
		totals.ReportedCostMicros = 0
	}
	grown := provider.Since(totals, m.base)
	followsOn := provider.Tokens(grown) >= provider.Tokens(m.live()) && m.base.ReportedCostMicros > 0
	grown = provider.Larger(grown, m.live())
	if !followsOn {
		// After a kill, the totals go on from some earlier point. The run pays for its share of their tokens.
		share := min(1, float64(provider.Tokens(grown))/float64(provider.Tokens(totals)))
		grown.ReportedCostMicros = int64(math.Round(share * float64(totals.ReportedCostMicros)))
	}
	m.base, m.settled, m.done, m.current = totals, provider.Sum(m.settled, grown), wire.Usage{}, tokenCounts{}
	if provider.Tokens(m.settled) > 0 {
		m.emit(m.settled)
		m.run.Keep(provider.Thread{ID: m.threadID, Spent: totals})
	}
}

func (m *meter) emit(total wire.Usage) {
	m.run.Emit(wire.Event{Kind: wire.EventUsage, Name: m.model, Usage: &total})
}

// usage adds the cached tokens to the input, which this vendor counts without them.
func (c tokenCounts) usage() wire.Usage {
	return wire.Usage{
		InputTokens: c.Input + c.CacheRead + c.CacheWrite, CachedInputTokens: c.CacheRead, CacheWriteTokens: c.CacheWrite, OutputTokens: c.Output,
	}
}
