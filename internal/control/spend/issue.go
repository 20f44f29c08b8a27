package spend

import (
	"context"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// addToLedgers adds a run's charge to the company's ledger, to the ledger by issue and to the issue's own totals.
func (c Charge) addToLedgers(ctx context.Context, tx *store.Tx, run db.Run) error {
	if err := AddToLedger(ctx, tx, c.Scope, c.Entries...); err != nil {
		return err
	}
	issueID, identifier := run.IssueID, run.IssueIdentifier
	// No list shows the issue of an attempt or of an evaluation's trial, so its spend belongs to what it is part of.
	if run.ReplayID != nil && run.WakeReason != string(enum.TrialReplay) {
		if whole, err := tx.GetIssue(ctx, *run.ReplayID); err == nil {
			issueID, identifier = whole.ID, whole.Identifier
		} else if !store.IsNoRows(err) {
			return err
		}
	}
	var sum Amount
	for _, e := range c.Entries {
		sum.Add(e.Amount)
		if err := tx.AddIssueSpend(ctx, db.AddIssueSpendParams{
			CompanyID: c.CompanyID, Day: e.Day, AgentID: c.AgentID, ProjectID: c.ProjectID, Model: e.Model, Runs: e.Runs,
			InputTokens: e.Input, CachedInputTokens: e.CachedInput, CacheWriteTokens: e.CacheWrite, OutputTokens: e.Output,
			UnpricedTokens: e.Unpriced, CostMicros: e.Micros, IssueID: issueID, IssueIdentifier: identifier,
		}); err != nil {
			return err
		}
	}
	if sum == (Amount{Runs: sum.Runs}) {
		return nil
	}
	return tx.AddToIssueTotals(ctx, db.AddToIssueTotalsParams{
		ID: issueID, Tokens: sum.Tokens(), UnpricedTokens: sum.Unpriced, CostMicros: sum.Micros,
	})
}

// CostOfIssue returns the cost of all the runs on an issue.
func CostOfIssue(row db.Issue) Cost {
	return Amount{Input: row.Tokens, Unpriced: row.UnpricedTokens, Micros: row.CostMicros}.Cost()
}

// ledgerSum is one group of a report. Its issue is empty unless the report is by issue.
type ledgerSum struct {
	db.SumSpendRow
	issueID, issueIdentifier string
}

// sums reads the groups of a report. It reads the larger ledger, which is split by issue, only if it must.
func (s *Service) sums(ctx context.Context, query db.SumSpendParams, byIssue bool) (sums []ledgerSum, _ error) {
	if !byIssue {
		rows, err := s.Store.SumSpend(ctx, query)
		for _, row := range rows {
			sums = append(sums, ledgerSum{SumSpendRow: row})
		}
		return sums, err
	}
	rows, err := s.Store.SumIssueSpend(ctx, db.SumIssueSpendParams(query))
	for _, r := range rows {
		sums = append(sums, ledgerSum{db.SumSpendRow{
			Day: r.Day, AgentID: r.AgentID, ProjectID: r.ProjectID, Model: r.Model, Runs: r.Runs,
			InputTokens: r.InputTokens, CachedInputTokens: r.CachedInputTokens, CacheWriteTokens: r.CacheWriteTokens,
			OutputTokens: r.OutputTokens, UnpricedTokens: r.UnpricedTokens, CostMicros: r.CostMicros,
		}, r.IssueID, r.IssueIdentifier})
	}
	return sums, err
}
