package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/route"
)

var runnerNoun = noun[fleet.Runner]{
	singular: "runner", plural: "runners", header: []string{"NAME", "HOSTS"},
	listRoute: route.ListRunners, getRoute: route.GetRunner,
	names: func(r fleet.Runner) []string { return []string{r.ID, r.Name} },
	row: func(r fleet.Runner) []string {
		return []string{r.Name, fmt.Sprintf("%d of %d online", hostsOnline(r), len(r.Hosts))}
	},
	details: func(r fleet.Runner) (pairs []string) {
		for _, host := range r.Hosts {
			line := fmt.Sprintf("%s: %s, %d of %d runs, seen %s %s",
				host.Hostname, host.Status, host.LiveRuns, host.MaxRuns, when(host.SeenAt), labelsText(host.Labels))
			if gaps := host.Sandbox.Gaps(); gaps != "" {
				line += "; does not confine " + gaps
			}
			pairs = append(pairs, "Host", line)
		}
		return pairs
	},
}

func hostsOnline(r fleet.Runner) (online int) {
	for _, host := range r.Hosts {
		if host.Status == fleet.HostOnline {
			online++
		}
	}
	return online
}

func labelsText(labels map[string]string) string {
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		entries = append(entries, key+"="+labels[key])
	}
	return strings.Join(entries, " ")
}

func (a *app) runnerVerbs() []*cobra.Command {
	n := runnerNoun
	var draft fleet.RunnerDraft
	add := &cobra.Command{
		Use: "add NAME", Short: "Make a runner's token, and print it this once", Args: exactly("NAME"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			made, err := sendIn(ctx, s, route.CreateRunner, fleet.RunnerDraft{Name: args[0]})
			if err != nil {
				return err
			}
			a.err.line("This is shown once. Set it as BELAY_RUNNER_TOKEN on each machine that is to run agents.")
			return a.report(made, "%s", made.Token)
		}),
	}
	return []*cobra.Command{n.list(a), n.show(a), add, editCommand(a, n, route.RenameRunner, &draft, func(f *form) {
		f.command.Flags().StringVar(&draft.Name, "name", "", "its new name")
		f.when("name", func(context.Context, *session) error { return nil })
	}), n.rm(a, route.DeleteRunner)}
}

// anyRunnerOnline reports whether a machine is connected with one of the company's runner tokens.
func (s *session) anyRunnerOnline(ctx context.Context) bool {
	runners, err := runnerNoun.all(ctx, s)
	return err == nil && slices.ContainsFunc(runners, func(r fleet.Runner) bool { return hostsOnline(r) > 0 })
}
