package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/diff"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

func (a *app) runDiff() *cobra.Command {
	return &cobra.Command{
		Use: "diff RUN RUN", Short: "Show what differed between two runs, and how each did", Args: exactly("RUN", "another RUN"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			var ids []string
			for _, name := range args {
				found, err := s.getRun(ctx, name)
				if err != nil {
					return err
				}
				ids = append(ids, found.ID)
			}
			compared, err := client.Call(ctx, s.Client, route.CompareRuns.At(ids...))
			if err != nil {
				return err
			}
			if a.json {
				return a.out.json(compared)
			}
			a.out.differences(compared)
			a.out.line("")
			a.out.sideBySide(compared.From, compared.To)
			return nil
		}),
	}
}

func (p *printer) differences(c run.Comparison) {
	if len(c.Settings)+len(c.Task)+len(c.Prompt)+len(c.Instructions)+len(c.Skills)+len(c.Tools) == 0 {
		p.line("Both runs had the same task, context, provider, model and base commit.")
	}
	for _, setting := range c.Settings {
		p.styled(bold, "changed %s  %s → %s", setting.Name, oneLine(cmp.Or(setting.From, "(none)")), oneLine(cmp.Or(setting.To, "(none)")))
	}
	p.changes("", slices.Concat(c.Task, c.Prompt))
	p.changes("instructions: ", c.Instructions)
	for _, skill := range c.Skills {
		if len(skill.Changes) == 0 {
			p.styled(bold, "%s skill %s", skill.Status, oneLine(skill.Key))
		}
		p.changes("skill "+skill.Key+": ", skill.Changes)
	}
	p.changes("tool ", c.Tools)
	for _, file := range c.Files {
		p.styled(bold, "the runs changed %s differently", oneLine(file.Path))
		for i, patch := range []string{file.From, file.To} {
			if _, hunks, found := strings.Cut(patch, "\n@@"); found {
				p.changes([]string{"by the first run: ", "by the second run: "}[i], []diff.Change{{
					Path: file.Path, Status: diff.Changed, Patch: "@@" + hunks,
					LinesAdded: strings.Count(hunks, "\n+"), LinesRemoved: strings.Count(hunks, "\n-"),
				}})
			}
		}
	}
}

func (p *printer) sideBySide(a, b run.Summary) {
	var rows [][]string
	add := func(name string, of func(run.Summary) string) {
		if left, right := of(a), of(b); left+right != "" {
			rows = append(rows, []string{name, cmp.Or(left, "-"), cmp.Or(right, "-")})
		}
	}
	add("Issue", func(s run.Summary) string { return s.IssueIdentifier })
	add("Run", func(s run.Summary) string { return s.ID })
	add("Context", func(s run.Summary) string { return short(ptr.Value(s.ContextDigest)) })
	add("Status", func(s run.Summary) string { return outcomeOf(s.Run) })
	add("Report", func(s run.Summary) string { return ptr.Value(s.Report) })
	add("Verdict", func(s run.Summary) string { return s.Verdict })
	add("Took", func(s run.Summary) string { return took(s.Run) })
	add("Tokens", func(s run.Summary) string { return tokens(s.Usage) })
	add("Cost", func(s run.Summary) string { return s.InWords() })
	add("Commands", func(s run.Summary) string { return strconv.FormatInt(s.Commands, 10) })
	add("Tool calls", func(s run.Summary) string { return callsOf(s, "") })
	var tools []string
	for _, tool := range slices.Concat(a.ToolCalls, b.ToolCalls) {
		tools = append(tools, tool.Name)
	}
	for _, tool := range slices.Compact(slices.Sorted(slices.Values(tools))) {
		add("· "+tool, func(s run.Summary) string { return callsOf(s, tool) })
	}
	p.table(rows)
}

// callsOf formats the number of a run's calls to the named tool, or to all tools if name is empty.
func callsOf(s run.Summary, name string) string {
	if s.EventsExpiredAt != nil {
		return "expired"
	}
	calls, failed := s.Calls(name)
	if failed > 0 {
		return fmt.Sprintf("%d (%d refused)", calls, failed)
	}
	return strconv.FormatInt(calls, 10)
}
