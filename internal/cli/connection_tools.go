package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/stringx"
)

func (s *session) toolsOf(ctx context.Context, c connection.Connection) ([]connection.Tool, error) {
	return client.List(ctx, s.Client, route.ListConnectionTools.At(c.ID), client.All)
}

func (a *app) connectionTools() *cobra.Command {
	return connectionNoun.on(a, "tools", "List a connection's tools", func(ctx context.Context, s *session, c connection.Connection) error {
		tools, err := s.toolsOf(ctx, c)
		if err != nil {
			return err
		}
		return printList(a, tools, "No tools. See: belay connection show "+c.Name, []string{"TOOL", "RISK", "STATUS", "DESCRIPTION"},
			func(t connection.Tool) []string {
				return []string{t.ExposedName, t.Risk, string(t.Status), stringx.Clip(oneLine(t.Description), 70)}
			})
	})
}

func (a *app) connectionReview() *cobra.Command {
	var accept string
	command := connectionNoun.on(a, "review", "Show how quarantined tools have changed, or accept that",
		func(ctx context.Context, s *session, c connection.Connection) error {
			tools, err := s.toolsOf(ctx, c)
			if err != nil {
				return err
			}
			tools = slices.DeleteFunc(tools, func(t connection.Tool) bool { return t.Status != connection.ToolQuarantined })
			var read connection.Acceptance
			for _, tool := range tools {
				read.Digests = append(read.Digests, tool.Digest)
			}
			// The confirmation code is a digest of the tool definitions that were shown. If a tool changes afterwards, the
			// code no longer matches, so the change cannot be accepted unseen.
			code := short(manifest.Digest([]byte(strings.Join(read.Digests, " "))))
			switch {
			case len(tools) == 0 || accept == "" && a.json:
				return a.report(append([]connection.Tool{}, tools...), "None of the tools of %s is quarantined.", c.Name)
			case accept == "":
				for _, tool := range tools {
					a.out.styled(bold, "%s", tool.ExposedName)
					a.printToolDiff(tool.Diff)
				}
				a.out.line("Accept these with: belay connection review %s --accept %s", c.Name, code)
				return nil
			case accept != code:
				return fault.New(fault.Conflict, "the tools are not those that %s stood for; read them again with `belay connection review %s`",
					accept, c.Name)
			}
			if c, err = client.Send(ctx, s.Client, route.AcceptConnectionTools.At(c.ID), read); err != nil {
				return err
			}
			return a.report(c, "Accepted %d tools of %s. New runs get them.", len(tools), c.Name)
		})
	command.Flags().StringVar(&accept, "accept", "", "accept the changes, by the code that a review printed")
	return command
}

func (a *app) printToolDiff(diff string) {
	for line := range strings.Lines(diff) {
		a.out.write(map[byte]style{'+': green, '-': red, '@': dim}[line[0]], line)
	}
	a.out.line("")
}
