// Package spend prices what runs use, and keeps a ledger of each company's daily usage.
// Money is in micros: millionths of a US dollar.
package spend

import (
	"context"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Service manages the price table and reports usage.
type Service struct {
	Store *store.Store
}

// Scope selects the spend of a company, an agent or a project. An empty agent or project id matches all.
type Scope struct{ CompanyID, AgentID, ProjectID string }

// Amount is a sum of runs, tokens and cost. Input includes CachedInput and CacheWrite. Unpriced counts the tokens that
// Micros does not cover.
type Amount struct {
	Runs        int64 `json:"runs"`
	Input       int64 `json:"input"`
	CachedInput int64 `json:"cachedInput"`
	CacheWrite  int64 `json:"cacheWrite"`
	Output      int64 `json:"output"`
	Unpriced    int64 `json:"unpriced"`
	Micros      int64 `json:"micros"`
}

// Tokens returns the sum of input and output tokens, which is the number that counts against a token budget.
func (a Amount) Tokens() int64 { return a.Input + a.Output }

// Add sums b into a.
func (a *Amount) Add(b Amount) {
	*a = Amount{
		a.Runs + b.Runs, a.Input + b.Input, a.CachedInput + b.CachedInput, a.CacheWrite + b.CacheWrite,
		a.Output + b.Output, a.Unpriced + b.Unpriced, a.Micros + b.Micros,
	}
}

// Cost is a cost in micros, with the number of tokens that it does not cover because they have no price.
type Cost struct {
	CostMicros     *int64 `json:"costMicros" doc:"Millionths of a US dollar, for the usage that has a price; null if none has"`
	UnpricedTokens int64  `json:"unpricedTokens" doc:"Tokens that the cost leaves out, since neither a price table nor the provider priced them"`
}

// Cost returns the amount's cost. CostMicros is nil if nothing had a price, so that an unknown cost is not mistaken for zero.
func (a Amount) Cost() Cost {
	cost := Cost{UnpricedTokens: a.Unpriced}
	if a.Micros > 0 || a.Tokens() > a.Unpriced {
		cost.CostMicros = &a.Micros
	}
	return cost
}

// Totals is an Amount as the API shows it.
type Totals struct {
	Runs              int64 `json:"runs" doc:"Runs admitted, except those that a vendor refused before they had used anything"`
	Tokens            int64 `json:"tokens" doc:"Input and output together"`
	InputTokens       int64 `json:"inputTokens" doc:"With those read from and written to a cache"`
	CachedInputTokens int64 `json:"cachedInputTokens"`
	CacheWriteTokens  int64 `json:"cacheWriteTokens"`
	OutputTokens      int64 `json:"outputTokens"`
	Cost
}

// Totals converts the amount for the API.
func (a Amount) Totals() Totals {
	return Totals{a.Runs, a.Tokens(), a.Input, a.CachedInput, a.CacheWrite, a.Output, a.Cost()}
}

// Entry is an amount to add to the ledger's row for one day and model. It is negative if it corrects an earlier entry.
type Entry struct {
	Day   int64  `json:"day"`
	Model string `json:"model"`
	Amount
}

// Day returns the start of the UTC day that contains a time. Both are in Unix milliseconds.
func Day(millis int64) int64 { return store.Time(millis).Truncate(24 * time.Hour).UnixMilli() }

// AddToLedger adds entries to the ledger.
func AddToLedger(ctx context.Context, tx *store.Tx, scope Scope, entries ...Entry) error {
	for _, e := range entries {
		if err := tx.AddSpend(ctx, db.AddSpendParams{
			CompanyID: scope.CompanyID, Day: e.Day, AgentID: scope.AgentID, ProjectID: scope.ProjectID, Model: e.Model, Runs: e.Runs,
			InputTokens: e.Input, CachedInputTokens: e.CachedInput, CacheWriteTokens: e.CacheWrite, OutputTokens: e.Output,
			UnpricedTokens: e.Unpriced, CostMicros: e.Micros,
		}); err != nil {
			return err
		}
	}
	return nil
}

// Since sums a scope's spend from the start of a day on.
func Since(ctx context.Context, q *db.Queries, scope Scope, day int64) (Amount, error) {
	rows, err := q.SumSpend(ctx, db.SumSpendParams{
		CompanyID: scope.CompanyID, AgentID: scope.AgentID, ProjectID: scope.ProjectID, Since: day, Until: control.Highest,
	})
	if len(rows) == 0 {
		return Amount{}, err
	}
	return amountOf(rows[0]), err
}

func amountOf(r db.SumSpendRow) Amount {
	return Amount{r.Runs, r.InputTokens, r.CachedInputTokens, r.CacheWriteTokens, r.OutputTokens, r.UnpricedTokens, r.CostMicros}
}
