package budget

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
)

// AllowanceLimits are the figures of an allowance. A nil figure is no limit.
type AllowanceLimits struct {
	LimitRuns           *int64 `json:"limitRuns" doc:"null is no limit, as it is for the others"`
	LimitCostMicros     *int64 `json:"limitCostMicros" doc:"Millionths of a US dollar"`
	LimitUnpricedTokens *int64 `json:"limitUnpricedTokens" doc:"Counts only the tokens that have no price"`
}

// AllowancePatch changes the figures that a company allows each task. Omitted figures keep their values.
type AllowancePatch struct {
	LimitRuns           Limit `json:"limitRuns,omitzero" doc:"30 by default; null removes a limit"`
	LimitCostMicros     Limit `json:"limitCostMicros,omitzero" doc:"Millionths of a US dollar; 50 dollars by default"`
	LimitUnpricedTokens Limit `json:"limitUnpricedTokens,omitzero" doc:"Counts only the tokens that have no price; 100 million by default"`
}

// DefaultAllowance returns the figures of a company that has not set its own.
func DefaultAllowance() AllowanceLimits {
	return AllowanceLimits{LimitRuns: new(int64(30)), LimitCostMicros: new(int64(50_000_000)), LimitUnpricedTokens: new(int64(100_000_000))}
}

// ParseAllowanceLimits decodes the figures that are stored in a company's row.
func ParseAllowanceLimits(stored string) (AllowanceLimits, error) {
	limits := DefaultAllowance()
	err := json.Unmarshal([]byte(stored), &limits)
	return limits, err
}

// InWords lists the figures, as in "30 runs, $50.00, 100000000 unpriced tokens".
func (l AllowanceLimits) InWords() string {
	var parts []string
	if ptr.Value(l.LimitRuns) == 1 {
		parts = append(parts, "1 run")
	} else if l.LimitRuns != nil {
		parts = append(parts, decimal(*l.LimitRuns)+" runs")
	}
	if l.LimitCostMicros != nil {
		parts = append(parts, spend.Dollars(*l.LimitCostMicros))
	}
	if l.LimitUnpricedTokens != nil {
		parts = append(parts, decimal(*l.LimitUnpricedTokens)+" unpriced tokens")
	}
	if len(parts) == 0 {
		return "no limit"
	}
	return strings.Join(parts, ", ")
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// ChangeAllowanceLimits changes a company's figures inside the caller's transaction. They apply at once to every task: held work
// goes on if there is room for it now, and live runs stop if their task is over the new limit on cost or tokens.
func ChangeAllowanceLimits(ctx context.Context, tx *store.Tx, companyID string, patch AllowancePatch) error {
	company, err := tx.GetCompany(ctx, companyID)
	if err != nil {
		return err
	}
	limits, err := ParseAllowanceLimits(company.AllowanceLimits)
	if err != nil {
		return err
	}
	for figure, change := range map[**int64]Limit{
		&limits.LimitRuns: patch.LimitRuns, &limits.LimitCostMicros: patch.LimitCostMicros,
		&limits.LimitUnpricedTokens: patch.LimitUnpricedTokens,
	} {
		if change.Value != nil && *change.Value < 1 {
			return fault.New(fault.Invalid, "allowance: with a limit of 0 no grant could let a task run; give a higher one, or remove it")
		}
		if change.Given {
			*figure = change.Value
		}
	}
	if err := tx.SetAllowanceLimits(ctx, company.ID, jsonx.Encode(limits)); err != nil {
		return err
	}
	return enforceAllowances(ctx, tx, company.ID)
}
