package provider

import "github.com/belay/belay/internal/wire"

// Thread identifies a conversation that a later run can resume.
type Thread struct {
	ID string `json:"id"`
	// Spent is the last value of the program's cumulative usage for the thread, if it tracks that.
	Spent wire.Usage `json:"spent"`
}

// Sum adds two usages.
func Sum(a, b wire.Usage) wire.Usage {
	return combine(a, b, func(a, b int64) int64 { return a + b })
}

// Since returns total minus base. Counts that would be negative are zero.
func Since(total, base wire.Usage) wire.Usage {
	return combine(total, base, func(total, base int64) int64 { return max(0, total-base) })
}

// Larger returns the maximum of each count.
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
