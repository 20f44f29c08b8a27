package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

var connectorNoun = noun[install.Connector]{
	singular: "connector", plural: "connectors", header: []string{"NAME", "VERSION", "RUNTIME", "PERMISSIONS"},
	listRoute: route.ListConnectors, getRoute: route.GetConnector,
	names: func(c install.Connector) []string { return []string{c.ID, c.Name} },
	row: func(c install.Connector) []string {
		return []string{c.Name, c.Version, c.Needs.String(), permissionsText(c)}
	},
	details: func(c install.Connector) []string {
		pairs := []string{
			"Key", c.Key, "Description", c.Description, "Source", c.Source, "Digest",
			c.Digest, "Signed by", c.SignedBy, "Arguments", strings.Join(c.Args, " "),
		}
		if c.MCP {
			pairs = append(pairs, "Entry point", "MCP")
		}
		for _, command := range c.Commands {
			pairs = append(pairs, "Command", command.Name+" ("+command.Risk+") "+command.Description)
		}
		for _, setting := range c.Settings {
			if setting.Required {
				setting.Name += " (required)"
			}
			if setting.Secret {
				setting.Name += " (secret)"
			}
			pairs = append(pairs, "Setting", setting.Name+" "+setting.Description)
		}
		if c.Previous != nil {
			pairs = append(pairs, "Rolls back to", c.Previous.Version)
		}
		return pairs
	},
}

func permissionsText(c install.Connector) string {
	return cmp.Or(strings.Join(c.Permissions, " "), "none")
}

func (a *app) connectorCommand() *cobra.Command {
	n := connectorNoun
	post := func(verb string, at route.Endpoint[route.None, install.Connector], short, done string) *cobra.Command {
		return n.on(a, verb, short, func(ctx context.Context, s *session, c install.Connector) error {
			return changeConnector(ctx, s, c, done, at, route.None{})
		})
	}
	return group("connector", "Install MCP servers and programs that give agents tools",
		n.list(a), n.show(a), a.connectorAdd(), a.connectorImport(), a.connectorEdit(), a.connectorUpgrade(),
		n.on(a, "rm", "Delete a connector, its connections and its state", removeConnector),
		post("rollback", route.RollBackConnector, "Go back to the release before the last upgrade", "Rolled back"),
		post("repair", route.RepairConnector, "Build a connector's files again, as they were installed", "Repaired"),
		a.connectorKeygen(), a.connectorSign(), a.connectorTrust(), a.connectorRuntime(),
	)
}

func changeConnector[Body any](
	ctx context.Context, s *session, c install.Connector, done string, at route.Endpoint[Body, install.Connector], body Body,
) error {
	c, err := sendWithProgress(ctx, s, "Preparing "+c.Name, at.At(c.ID), body)
	if err != nil {
		return err
	}
	return s.app.report(c, "%s the connector %s. It is at %s. Permissions: %s.", done, c.Name, c.Version, permissionsText(c))
}

func (a *app) connectorEdit() *cobra.Command {
	var patch install.Patch
	return editCommand(a, connectorNoun, route.UpdateConnector, &patch, func(f *form) {
		f.text(&patch.Name, "name", "its new name")
		f.text(&patch.Runtime, "runtime", "the runtime that it uses")
		f.boolean(&patch.RequireSignature, "require-signature", "refuse unsigned upgrades")
		allow := f.command.Flags().StringArray("allow", nil, `replaces the permissions that you gave; may be repeated; "" for none`)
		f.when("allow", func(context.Context, *session) error {
			permissions, err := absolutePermissions(*allow)
			patch.Allow = &permissions
			return err
		})
		args := f.command.Flags().StringArray("arg", nil, `replaces the arguments that you gave; may be repeated; "" for none`)
		f.when("arg", func(context.Context, *session) error {
			patch.Args = args
			if len(*args) == 1 && (*args)[0] == "" {
				patch.Args = &[]string{}
			}
			return nil
		})
	})
}

func (a *app) connectorUpgrade() *cobra.Command {
	var upgrade install.Upgrade
	command := &cobra.Command{
		Use: "upgrade CONNECTOR SOURCE", Short: "Put another release in use; calls under way finish on the old one",
		Args: exactly("CONNECTOR", "SOURCE"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			c, err := connectorNoun.find(ctx, s, args[0])
			if err != nil {
				return err
			}
			upgrade.Source = args[1]
			if err := makeAbsolute(&upgrade.Origin, &upgrade.Allow); err != nil {
				return err
			}
			return changeConnector(ctx, s, c, "Upgraded", route.UpgradeConnector, upgrade)
		}),
	}
	originFlags(command, &upgrade.Origin, &upgrade.Allow)
	return command
}

// removeConnector deletes a connector and its connections. It first tries to delete the connector alone, so that a user who
// lacks permission is refused before any connection is deleted.
func removeConnector(ctx context.Context, s *session, c install.Connector) error {
	remove := func() error {
		return sendChange(ctx, s, connectorNoun, "Deleted", route.DeleteConnector.At(c.ID), route.None{})
	}
	refusal := remove()
	if !fault.Is(refusal, fault.Conflict) {
		return refusal
	}
	if removed, err := s.removeConnections(ctx, c); err != nil || removed == 0 {
		return cmp.Or(err, refusal)
	}
	return remove()
}

func (s *session) removeConnections(ctx context.Context, c install.Connector) (removed int, err error) {
	connections, err := client.List(ctx, s.Client, route.ListConnections.At(c.CompanyID), client.All)
	for _, used := range connections {
		if err == nil && ptr.Value(used.ConnectorID) == c.ID {
			_, err = client.Call(ctx, s.Client, route.DeleteConnection.At(used.ID))
			removed++
		}
	}
	return removed, err
}
