package claude

import (
	"math"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// meter counts a run's tokens as they stream, and reconciles the count with the cumulative totals in each result
// message. Those totals also include requests that Claude Code does not stream, and the cost.
type meter struct {
	run      *provider.Run
	threadID string
	model    string
	// base is Claude Code's cumulative totals at the last result, or as saved by the previous run. Its cost is zero
	// unless it is known to match the token counts.
	base wire.Usage
	// reconciled is the run's usage up to the last result, done is that of the replies completed since, and current is
	// that of the reply being streamed.
	reconciled, done wire.Usage
	current          tokenCounts
}

func (m *meter) streamed(l line) {
	switch event := l.Event; event.Type {
	case "message_start":
		m.model = event.Message.Model
		m.done = m.live()
		m.current = event.Message.Usage
	case "message_delta":
		c, u := m.current, event.Usage
		m.current = tokenCounts{max(c.Input, u.Input), max(c.CacheRead, u.CacheRead), max(c.CacheWrite, u.CacheWrite), max(c.Output, u.Output)}
	default:
		return
	}
	m.emit(m.reconciled.Plus(m.live()))
	totals := m.base.Plus(m.live())
	totals.ReportedCostMicros = 0
	m.run.SaveThread(provider.Thread{ID: m.threadID, Spent: totals})
}

// live returns the usage that was streamed since the last result.
func (m *meter) live() wire.Usage { return m.done.Plus(m.current.usage()) }

// reconcile replaces the streamed counts with the growth of the totals in a result message.
func (m *meter) reconcile(models map[string]modelUsage) {
	var totals wire.Usage
	priced := true
	for _, model := range models {
		usage := tokenCounts{model.Input, model.CacheRead, model.CacheWrite, model.Output}.usage()
		usage.ReasoningTokens, usage.ReportedCostMicros = model.Thinking, int64(math.Round(model.Dollars*1e6))
		totals = totals.Plus(usage)
		priced = priced && model.CostBasis != "unknown" && model.Dollars <= provider.MaxDollars
	}
	if totals.Tokens() <= 0 {
		return
	}
	if !priced {
		// Claude Code guesses the price of a model that it does not know, so discard the cost. An absurd one goes too.
		totals.ReportedCostMicros = 0
	}
	grown := totals.Minus(m.base)
	followsOn := grown.Tokens() >= m.live().Tokens() && m.base.ReportedCostMicros > 0
	grown = grown.Max(m.live())
	if !followsOn {
		// The cost cannot be taken as a difference from base: after a kill, the totals continue from some earlier
		// point. Charge the run in proportion to its share of the tokens.
		share := min(1, float64(grown.Tokens())/float64(totals.Tokens()))
		grown.ReportedCostMicros = int64(math.Round(share * float64(totals.ReportedCostMicros)))
	}
	m.base = totals
	m.reconciled = m.reconciled.Plus(grown)
	m.done = wire.Usage{}
	m.current = tokenCounts{}
	if m.reconciled.Tokens() > 0 {
		m.emit(m.reconciled)
		m.run.SaveThread(provider.Thread{ID: m.threadID, Spent: totals})
	}
}

func (m *meter) emit(total wire.Usage) {
	m.run.Emit(wire.Event{Kind: wire.EventUsage, Name: m.model, Usage: &total})
}

// usage converts the counts to wire.Usage. Anthropic's input count excludes cached tokens, so they are added to it.
func (c tokenCounts) usage() wire.Usage {
	usage := wire.Usage{InputTokens: c.Input, CachedInputTokens: c.CacheRead, CacheWriteTokens: c.CacheWrite, OutputTokens: c.Output}.Bounded()
	return usage.Plus(wire.Usage{InputTokens: usage.CachedInputTokens + usage.CacheWriteTokens})
}
