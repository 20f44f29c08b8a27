package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

func (a *app) usageCommand() *cobra.Command {
	var by []string
	var from, to, agent, project jsonx.Clearable
	command := &cobra.Command{
		Use: "usage", Short: "Show what runs have used and cost", Args: noArgs,
	}
	command.Flags().StringSliceVar(&by, "by", []string{"agent", "model"}, "group by agent, project, issue, model or day")
	f := newForm(command, func(f *form) {
		f.clearable(&from, "from", "the first UTC day, as in 2027-01-31", nil)
		f.clearable(&to, "to", "the last UTC day", nil)
		f.clearable(&agent, "agent", "only this agent's", agentNoun.id)
		f.clearable(&project, "project", "only this project's", projectNoun.id)
	})
	command.RunE = a.connected(func(ctx context.Context, s *session, _ []string) error {
		for _, group := range by {
			if !slices.Contains([]string{"agent", "project", "issue", "model", "day"}, group) {
				return fault.New(fault.Usage, "--by takes agent, project, issue, model or day, not %q", group)
			}
		}
		if err := f.fill(ctx, s); err != nil {
			return err
		}
		filter := spend.Filter{
			GroupBy: by, From: ptr.Value(from.Value), To: ptr.Value(to.Value),
			AgentID: ptr.Value(agent.Value), ProjectID: ptr.Value(project.Value),
		}
		report, err := sendIn(ctx, s, route.GetUsage.Where(filter), route.None{})
		if err != nil {
			return err
		}
		return a.printUsage(report, by)
	})
	return command
}

func (a *app) printUsage(report spend.Report, by []string) error {
	if a.json {
		return a.out.json(report)
	}
	var header []string
	for _, key := range by {
		header = append(header, strings.ToUpper(key))
	}
	rows := [][]string{append(header, "RUNS", "INPUT", "CACHED", "OUTPUT", "COST")}
	for _, group := range report.Groups {
		var keys []string
		for _, key := range by {
			keys = append(keys, cmp.Or(groupKey(group, key), "-"))
		}
		rows = append(rows, append(keys, totalsRow(group.Totals)...))
	}
	total := make([]string, len(by))
	copy(total, []string{"Total"})
	a.out.table(append(rows, append(total, totalsRow(report.Total)...)))
	if report.Total.UnpricedTokens > 0 {
		a.err.styled(dim, "Unpriced tokens count towards no limit on cost. To price a model from now on: belay price add --help")
	}
	return nil
}

func groupKey(g spend.Group, key string) string {
	return ptr.Value(map[string]*string{
		"day": g.Day, "model": g.Model, "issue": &g.IssueIdentifier,
		"agent": cmp.Or(g.AgentName, g.AgentID), "project": cmp.Or(g.ProjectName, g.ProjectID),
	}[key])
}

func totalsRow(t spend.Totals) []string {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	return []string{number(t.Runs), number(t.InputTokens), number(t.CachedInputTokens), number(t.OutputTokens), cmp.Or(t.InWords(), "-")}
}
