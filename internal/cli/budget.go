package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

var budgetNoun = noun[budget.Budget]{
	singular: "budget", plural: "budgets", header: []string{"NAME", "SCOPE", "PERIOD", "STATUS", "SPENT"},
	listRoute: route.ListBudgets, getRoute: route.GetBudget,
	names: func(b budget.Budget) []string { return []string{b.ID, b.Name} },
	row: func(b budget.Budget) []string {
		return []string{b.Name, b.Scope, b.Period, string(b.Status), b.InWords()}
	},
	details: func(b budget.Budget) []string {
		var resets string
		if b.ResetsAt != nil {
			resets = when(*b.ResetsAt)
		}
		return []string{"Cost", b.Spent.InWords(), "Resets", resets}
	},
	related: func(ctx context.Context, s *session, b budget.Budget) []string {
		return []string{"Agent", agentNoun.nameOf(ctx, s, b.AgentID), "Project", projectNoun.nameOf(ctx, s, b.ProjectID)}
	},
}

func (a *app) budgetCommand() *cobra.Command {
	n := budgetNoun
	draft := budget.Draft{Patch: budget.Patch{Name: new(string)}}
	var patch budget.Patch
	add := addCommand(a, n, route.CreateBudget, draft.Name, &draft, func(f *form) {
		f.clearable(&draft.AgentID, "agent", "limit this agent, not the whole company", agentNoun.id)
		f.clearable(&draft.ProjectID, "project", "limit this project, not the whole company", projectNoun.id)
		budgetFlags(f, &draft.Patch)
	})
	edit := editCommand(a, n, route.UpdateBudget, &patch, func(f *form) {
		f.text(&patch.Name, "name", "its new name")
		budgetFlags(f, &patch)
	})
	return group("budget", "Limit tokens, runs and cost", n.list(a), n.show(a), add, edit, n.rm(a, route.DeleteBudget))
}

func budgetFlags(f *form, to *budget.Patch) {
	f.text(&to.Period, "period", "day, week, month or total, in UTC (at first, month)")
	limitFlag(f, "tokens", "the limit", "tokens", parseCount, func(limit budget.Limit) { to.LimitTokens = limit })
	limitFlag(f, "runs", "the limit", "runs", parseCount, func(limit budget.Limit) { to.LimitRuns = limit })
	limitFlag(f, "cost", "the limit", "US dollars", spend.ParseDollars, func(limit budget.Limit) { to.LimitCostMicros = limit })
}

// limitFlag declares a flag that takes a number of some unit, or none to remove the limit.
func limitFlag(f *form, flag, about, unit string, parse func(string) (int64, bool), set func(budget.Limit)) {
	value := f.command.Flags().String(flag, "", about+", in "+unit+"; none removes it")
	f.when(flag, func(context.Context, *session) error {
		switch number, ok := parse(*value); {
		case ok:
			set(budget.Limit{Given: true, Value: &number})
		case *value == "none":
			set(budget.Limit{Given: true})
		default:
			return fault.New(fault.Usage, "--%s is %q; give a number of %s, or none", flag, *value, unit)
		}
		return nil
	})
}

func parseCount(text string) (int64, bool) {
	number, err := strconv.ParseInt(text, 10, 64)
	return number, err == nil && number >= 0
}
