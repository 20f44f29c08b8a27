package cli

import (
	"context"
	"os"
	"strings"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

var secretNoun = noun[secret.Secret]{
	singular: "secret", plural: "secrets", header: []string{"KEY", "UPDATED"},
	listRoute: route.ListSecrets, getRoute: route.GetSecret,
	names: func(s secret.Secret) []string { return []string{s.ID, s.Key} },
	row:   func(s secret.Secret) []string { return []string{s.Key, when(s.UpdatedAt)} },
}

func (a *app) secretCommand() *cobra.Command {
	n := secretNoun
	add := &cobra.Command{
		Use: "add KEY", Short: "Store a secret, read from stdin", Args: exactly("KEY"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			create, err := inCompany(ctx, s, route.CreateSecret)
			if err != nil {
				return err
			}
			value, err := a.readSecret()
			if err != nil {
				return err
			}
			return sendChange(ctx, s, n, "Stored", create, secret.Draft{Key: args[0], Patch: value})
		}),
	}
	edit := n.on(a, "edit", "Replace a secret's value, read from stdin", func(ctx context.Context, s *session, stored secret.Secret) error {
		value, err := a.readSecret()
		if err != nil {
			return err
		}
		return sendChange(ctx, s, n, "Updated", route.UpdateSecret.At(stored.ID), value)
	})
	return group("secret", "Manage secrets, whose values are never shown", n.list(a), n.show(a), add, edit, n.rm(a, route.DeleteSecret))
}

// readSecret reads a value from stdin, never from an argument, which would show in ps and in the shell's history.
func (a *app) readSecret() (value secret.Patch, err error) {
	if term.IsTerminal(os.Stdin.Fd()) {
		a.err.write(plain, "Value: ")
		var typed []byte
		typed, err = term.ReadPassword(os.Stdin.Fd())
		a.err.line("")
		value.Value = string(typed)
	} else {
		value.Value, err = textOrStdin("-")
	}
	// Strip the final newline from a single line, as echo adds one. Keep a value of several lines as it is.
	if line := strings.TrimRight(value.Value, "\r\n"); !strings.Contains(line, "\n") {
		value.Value = line
	}
	if err == nil && value.Value == "" {
		err = fault.New(fault.Usage, "the value is empty; give it on stdin")
	}
	return value, err
}
