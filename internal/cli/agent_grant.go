package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

func (a *app) grantVerbs() []*cobra.Command {
	var risk string
	var exclude bool
	grant := a.changeGrants("grant", "Give an agent a connection's tools, from its next run on",
		func(held []connection.Grant, given []connection.Grant) []connection.Grant {
			for _, g := range given {
				g.Effect, g.Risk = connection.Include, risk
				if exclude {
					g.Effect = connection.Exclude
				}
				held = append(slices.DeleteFunc(held, func(h connection.Grant) bool { h.Effect = g.Effect; return h == g }), g)
			}
			return held
		})
	grant.Flags().StringVar(&risk, "risk", "", "only the tools of this risk: read, write or destructive")
	grant.Flags().BoolVar(&exclude, "exclude", false, "take these tools away, whatever else is granted")
	revoke := a.changeGrants("revoke", "Remove an agent's grants of a connection, at once",
		func(held []connection.Grant, given []connection.Grant) []connection.Grant {
			return slices.DeleteFunc(held, func(h connection.Grant) bool {
				return slices.ContainsFunc(given, func(g connection.Grant) bool {
					// Removing an exclusion gives the agent a tool, so it happens only with --exclude.
					return g.Connection == h.Connection &&
						(g.Tool == "" && !exclude || cmp.Or(g.Tool, h.Tool) == h.Tool && exclude == (h.Effect == connection.Exclude))
				})
			})
		})
	revoke.Flags().BoolVar(&exclude, "exclude", false, "lift exclusions, which gives those tools back")
	list := agentNoun.on(a, "grants", "List an agent's grants", func(ctx context.Context, s *session, agent org.Agent) error {
		held, err := client.Call(ctx, s.Client, route.GetGrants.At(agent.ID))
		if err != nil {
			return err
		}
		return a.printGrants(held)
	})
	return []*cobra.Command{grant, revoke, list}
}

func (a *app) changeGrants(verb, short string, change func(held, given []connection.Grant) []connection.Grant) *cobra.Command {
	return &cobra.Command{
		Use: verb + " AGENT CONNECTION [TOOL...]", Short: short, Args: twoOrMore,
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			agent, err := agentNoun.find(ctx, s, args[0])
			if err != nil {
				return err
			}
			to, err := connectionNoun.find(ctx, s, args[1])
			if err != nil {
				return err
			}
			given := []connection.Grant{{Connection: to.Name}}
			if len(args) > 2 {
				given = nil
			}
			for _, tool := range args[2:] {
				given = append(given, connection.Grant{Connection: to.Name, Tool: tool})
			}
			held, err := client.Call(ctx, s.Client, route.GetGrants.At(agent.ID))
			if err != nil {
				return err
			}
			before := len(held)
			if held = change(held, given); verb == "revoke" && len(held) == before {
				return fault.New(fault.NotFound,
					"%s has no such grant; to take away one of many tools, use `belay agent grant %[1]s %s TOOL --exclude`", agent.Name, to.Name)
			}
			if held, err = client.Send(ctx, s.Client, route.PutGrants.At(agent.ID), held); err != nil {
				return err
			}
			s.warnOfUnknownTools(ctx, to, args[2:])
			return a.printGrants(held)
		}),
	}
}

// warnOfUnknownTools warns of patterns that match no tool. A typo in an exclusion would otherwise go unnoticed and deny nothing.
func (s *session) warnOfUnknownTools(ctx context.Context, of connection.Connection, patterns []string) {
	tools, err := s.toolsOf(ctx, of)
	for _, pattern := range patterns {
		matches := func(t connection.Tool) bool { return connection.MatchesTool(pattern, t.Name, t.ExposedName) }
		if err == nil && !slices.ContainsFunc(tools, matches) {
			s.app.err.styled(yellow, "No tool of %s fits %q now; see `belay connection tools %[1]s`.", of.Name, pattern)
		}
	}
}

func (a *app) printGrants(grants []connection.Grant) error {
	return printList(a, grants, "No grants. See: belay agent grant --help", []string{"EFFECT", "CONNECTION", "TOOLS", "RISK"},
		func(g connection.Grant) []string {
			return []string{g.Effect, g.Connection, cmp.Or(g.Tool, "all"), cmp.Or(g.Risk, "any")}
		})
}
