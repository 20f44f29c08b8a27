package eval

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// Estimate is what an evaluation is expected to use.
type Estimate struct {
	Runs   int64 `json:"runs"`
	Tokens int64 `json:"tokens" doc:"0 if no earlier run says what a task takes"`
	spend.Cost
}

// InWords states the estimate for people.
func (e Estimate) InWords() string {
	switch {
	case e.Tokens == 0 && e.CostMicros == nil:
		return fmt.Sprintf("%d runs, at an unknown cost, since no earlier run has reported its usage", e.Runs)
	case e.CostMicros == nil:
		return fmt.Sprintf("%d runs and about %d tokens, which have no price", e.Runs, e.Tokens)
	}
	return fmt.Sprintf("%d runs and about %d tokens, for about %s", e.Runs, e.Tokens, e.Cost.InWords())
}

// estimate expects each trial to use what its task first took, or else what its agent's runs have taken lately. It prices that at
// each side's model, and takes the recorded cost if that has no price.
func (e *evaluation) estimate(ctx context.Context, q *db.Queries) (*Estimate, error) {
	var sum spend.Amount
	for _, side := range []side{e.terms.Baseline, e.terms.Candidate} {
		typical, err := typicalUsage(ctx, q, e.CompanyID, side.AgentID, e.terms.Baseline.AgentID)
		if err != nil {
			return nil, err
		}
		for _, t := range e.counted() {
			used := t.Used
			if used.Usage == (wire.Usage{}) {
				used = typical
			}
			cost, err := spend.CostAt(ctx, q, side.Model, used.Usage)
			if err != nil {
				return nil, err
			}
			one := spend.Amount{Runs: 1, Input: used.InputTokens, Output: used.OutputTokens}
			switch {
			case cost != nil:
				one.Micros = *cost
			case used.CostMicros != nil:
				one.Micros = *used.CostMicros
			default:
				one.Unpriced = one.Tokens()
			}
			for range e.terms.Repeat {
				sum.Add(one)
			}
		}
	}
	return &Estimate{Runs: sum.Runs, Tokens: sum.Tokens(), Cost: sum.Cost()}, nil
}

// typicalUsage is the mean of the latest runs that reported any, of the first of the agents that has such runs.
func typicalUsage(ctx context.Context, q *db.Queries, companyID string, agentIDs ...string) (usage, error) {
	const latest = 20
	for _, agentID := range agentIDs {
		rows, err := q.ListCompanyRuns(ctx, db.ListCompanyRunsParams{
			CompanyID: companyID, Before: store.LastID, AgentID: agentID, Status: string(enum.RunSucceeded), Max: latest,
		})
		if err != nil {
			return usage{}, err
		}
		var sum wire.Usage
		var runs, priced, micros int64
		for _, row := range rows {
			r, err := run.View(row)
			if err != nil {
				return usage{}, err
			}
			if r.Usage != (wire.Usage{}) {
				sum, runs = sum.Plus(r.Usage), runs+1
			}
			if r.CostMicros != nil {
				micros, priced = micros+*r.CostMicros, priced+1
			}
		}
		if runs == 0 {
			continue
		}
		mean := usage{Usage: wire.Usage{
			InputTokens: sum.InputTokens / runs, CachedInputTokens: sum.CachedInputTokens / runs,
			CacheWriteTokens: sum.CacheWriteTokens / runs, OutputTokens: sum.OutputTokens / runs,
		}}
		if priced > 0 {
			mean.CostMicros = new(micros / priced)
		}
		return mean, nil
	}
	return usage{}, nil
}
