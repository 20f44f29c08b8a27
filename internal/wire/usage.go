package wire

// Usage counts tokens. InputTokens includes the tokens read from and written to the cache, and OutputTokens includes
// the reasoning tokens.
type Usage struct {
	InputTokens       int64 `json:"inputTokens"`
	CachedInputTokens int64 `json:"cachedInputTokens"`
	CacheWriteTokens  int64 `json:"cacheWriteTokens"`
	OutputTokens      int64 `json:"outputTokens"`
	ReasoningTokens   int64 `json:"reasoningTokens"`
	// ReportedCostMicros is the provider's own figure, in millionths of a US dollar, or 0 if it gives none.
	ReportedCostMicros int64 `json:"reportedCostMicros,omitempty"`
}

// maxCount is far above any real count, and so low that a sum of a few counts cannot overflow.
const maxCount = 1 << 60

// Bounded returns the usage with no count that is negative or could overflow a sum. The counts come from programs and models, which
// may report anything, so Plus, Minus and Max also bound what they take and return.
func (u Usage) Bounded() Usage { return u.Plus(Usage{}) }

// Plus adds two usages.
func (u Usage) Plus(other Usage) Usage {
	return u.combine(other, func(a, b int64) int64 { return a + b })
}

// Minus subtracts base. Counts that would be negative are zero.
func (u Usage) Minus(base Usage) Usage {
	return u.combine(base, func(total, base int64) int64 { return total - base })
}

// Max returns the larger of each count.
func (u Usage) Max(other Usage) Usage {
	return u.combine(other, func(a, b int64) int64 { return max(a, b) })
}

// Tokens counts the input and the output together.
func (u Usage) Tokens() int64 { return u.InputTokens + u.OutputTokens }

func (u Usage) combine(other Usage, operation func(a, b int64) int64) Usage {
	bound := func(count int64) int64 { return min(max(count, 0), maxCount) }
	f := func(a, b int64) int64 { return bound(operation(bound(a), bound(b))) }
	return Usage{
		InputTokens:        f(u.InputTokens, other.InputTokens),
		CachedInputTokens:  f(u.CachedInputTokens, other.CachedInputTokens),
		CacheWriteTokens:   f(u.CacheWriteTokens, other.CacheWriteTokens),
		OutputTokens:       f(u.OutputTokens, other.OutputTokens),
		ReasoningTokens:    f(u.ReasoningTokens, other.ReasoningTokens),
		ReportedCostMicros: f(u.ReportedCostMicros, other.ReportedCostMicros),
	}
}
