package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/route"
)

var tokenNoun = noun[org.Token]{
	singular: "token", plural: "tokens", header: []string{"NAME", "CREATED"},
	listRoute: route.ListTokens, getRoute: route.GetToken,
	names: func(t org.Token) []string { return []string{t.ID, cmp.Or(t.Name, t.ID)} },
	row:   func(t org.Token) []string { return []string{t.Name, when(t.CreatedAt)} },
}

func (a *app) tokenCommand() *cobra.Command {
	n := tokenNoun
	var label org.TokenLabel
	list := n.list(a)
	list.RunE = a.connected(func(ctx context.Context, s *session, _ []string) error {
		tokens, err := n.all(ctx, s)
		if err != nil {
			return err
		}
		names, err := s.actorNames(ctx)
		if err != nil {
			return err
		}
		return printList(a, tokens, "No tokens. Make one with: belay token add NAME --user USER", []string{"NAME", "ACTS AS", "CREATED", "ID"},
			func(t org.Token) []string {
				return []string{t.Name, names.of(t.AgentID, t.UserID, ""), when(t.CreatedAt), shortID(t.ID)}
			})
	})
	return group("token", "Manage users' tokens and agents' keys", list, n.show(a), a.tokenAdd(),
		editCommand(a, n, route.RenameToken, &label, func(f *form) {
			f.command.Flags().StringVar(&label.Name, "name", "", "its new name")
			f.when("name", func(context.Context, *session) error { return nil })
		}), n.rm(a, route.RevokeToken))
}

func (a *app) tokenAdd() *cobra.Command {
	var user, agent string
	command := &cobra.Command{
		Use: "add NAME", Short: "Make a token, and print it this once", Args: exactly("NAME"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			token, err := s.makeToken(ctx, org.TokenLabel{Name: args[0]}, user, agent)
			if err != nil {
				return err
			}
			a.err.line("This is shown once. Set it as BELAY_TOKEN.")
			return a.report(token, "%s", token.Token)
		}),
	}
	command.Flags().StringVar(&user, "user", "", "the user that it acts as; by default you")
	command.Flags().StringVar(&agent, "agent", "", "the agent that it acts as")
	command.MarkFlagsMutuallyExclusive("user", "agent")
	return command
}

func (s *session) makeToken(ctx context.Context, label org.TokenLabel, user, agent string) (token org.Token, err error) {
	if agent != "" {
		if agent, err = agentNoun.id(ctx, s, agent); err != nil {
			return token, err
		}
		return client.Send(ctx, s.Client, route.CreateAgentKey.At(agent), &label)
	}
	if user != "" {
		if user, err = userNoun.id(ctx, s, user); err != nil {
			return token, err
		}
	}
	return sendIn(ctx, s, route.CreateToken, org.TokenDraft{TokenLabel: label, UserID: user})
}
