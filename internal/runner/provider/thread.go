package provider

import "github.com/belay/belay/internal/wire"

// Thread is a conversation that a later run can take up.
type Thread struct {
	ID string `json:"id"`
	// Spent is where the program's own running totals stood, if it keeps such.
	Spent wire.Usage `json:"spent"`
}

// Sum adds two usages.
func Sum(a, b wire.Usage) wire.Usage {
	return combine(a, b, func(a, b int64) int64 { return a + b })
}

// Since is what total adds to base. No count is below zero.
func Since(total, base wire.Usage) wire.Usage {
	return combine(total, base, func(total, base int64) int64 { return max(0, total-base) })
}

// Larger takes each count from whichever has more.
func Larger(a, b wire.Usage) wire.Usage {
	return combine(a, b, func(a, b int64) int64 { return max(a, b) })
}

// Tokens counts all the tokens of a usage.
func Tokens(u wire.Usage) int64 { return u.InputTokens + u.OutputTokens }

func combine(a, b wire.Usage, f func(a, b int64) int64) wire.Usage {
	return wire.Usage{
		InputTokens:        f(a.InputTokens, b.InputTokens),
		CachedInputTokens:  f(a.CachedInputTokens, b.CachedInputTokens),
		CacheWriteTokens:   f(a.CacheWriteTokens, b.CacheWriteTokens),
		OutputTokens:       f(a.OutputTokens, b.OutputTokens),
		ReasoningTokens:    f(a.ReasoningTokens, b.ReasoningTokens),
		ReportedCostMicros: f(a.ReportedCostMicros, b.ReportedCostMicros),
	}
}
