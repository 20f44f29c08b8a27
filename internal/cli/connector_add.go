package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

// connectorRequest is a connector to install, and the settings of its connection.
type connectorRequest struct {
	install.Draft
	settings     map[string]org.EnvValue
	fields       connection.Fields
	noConnection bool
	// awaitedSecrets are the keys in settings whose secrets are added later.
	awaitedSecrets []string
}

// addedConnector is an installed connector with its new connections, one for its MCP server and one for its CLI.
type addedConnector struct {
	install.Connector
	Connections []connection.Connection `json:"connections"`
}

func (a *app) connectorAdd() *cobra.Command {
	var request connectorRequest
	command := &cobra.Command{
		Use: "add SOURCE [-- ARG...]", Short: "Install a connector, and make a connection of the same name",
		Long: "SOURCE is npm:NAME or pypi:NAME, which is pinned at its newest version unless @VERSION follows; " +
			"or a folder, an archive, an .mcpb or a script on the server's machine. The arguments after -- go to the connector.",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash != 1 && (dash >= 0 || len(args) != 1) {
				return fmt.Errorf("%s takes SOURCE, and the connector's own arguments after --", cmd.CommandPath())
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&request.Name, "name", "", "its name; by default the release's key")
	flags.BoolVar(&request.RequireSignature, "require-signature", false, "refuse this release and later ones unless a trusted key signed them")
	flags.BoolVar(&request.noConnection, "no-connection", false, "only install it")
	texts := flags.StringArray("env", nil, "a setting of the connection, as NAME=TEXT; may be repeated")
	secrets := flags.StringArray("secret", nil, "a setting from a secret, as NAME=KEY; may be repeated")
	command.MarkFlagsMutuallyExclusive("no-connection", "env")
	command.MarkFlagsMutuallyExclusive("no-connection", "secret")
	originFlags(command, &request.Origin, &request.Allow)
	command.RunE = a.connected(func(ctx context.Context, s *session, args []string) (err error) {
		request.Source, request.Args = args[0], args[1:]
		if request.settings, err = envOf(*texts, *secrets); err != nil {
			return err
		}
		added, err := s.addConnector(ctx, request)
		if err != nil {
			return err
		}
		if a.json {
			return a.out.json(added)
		}
		a.out.line("Installed the connector %s at %s (%s). Permissions: %s.",
			added.Name, added.Version, short(added.Digest), permissionsText(added.Connector))
		for _, connection := range added.Connections {
			if err := s.reportConnection(ctx, connection); err != nil {
				return err
			}
		}
		return nil
	})
	return command
}

// addConnector installs a connector and creates its connections. If either step fails, it undoes both. The caller prints the
// result.
func (s *session) addConnector(ctx context.Context, request connectorRequest) (added addedConnector, err error) {
	if err := makeAbsolute(&request.Origin, &request.Allow); err != nil {
		return added, err
	}
	added.Connections = []connection.Connection{}
	progress := s.app.showProgress("Installing " + request.Source)
	added.Connector, err = sendIn(ctx, s, route.CreateConnector, request.Draft)
	progress.end()
	if err != nil || request.noConnection {
		return added, err
	}
	for _, setting := range added.Settings {
		if setting.Secret && request.settings[setting.Name].Text != "" {
			err := fault.New(fault.Invalid, "the setting %s is secret; store its value with `belay secret add KEY`, and pass --secret %[1]s=KEY",
				setting.Name)
			return addedConnector{}, errors.Join(err, s.undoConnector(context.WithoutCancel(ctx), added.Connector))
		}
	}
	for _, draft := range connectionsFor(added.Connector) {
		draft.Fields, draft.AwaitedSecrets = request.fields, request.awaitedSecrets
		if len(request.settings) > 0 {
			draft.Settings = &request.settings
		}
		connection, err := s.addConnection(ctx, draft)
		if err != nil {
			return addedConnector{}, errors.Join(err, s.undoConnector(context.WithoutCancel(ctx), added.Connector))
		}
		added.Connections = append(added.Connections, connection)
	}
	return added, nil
}

func connectionsFor(c install.Connector) (drafts []connection.Draft) {
	name := c.Name
	if c.MCP {
		drafts = append(drafts, connection.Draft{Name: name, Transport: connector.LocalStdio, ConnectorID: c.ID})
		name += "-cli"
	}
	if c.CLI {
		drafts = append(drafts, connection.Draft{Name: name, Transport: connector.CLI, ConnectorID: c.ID})
	}
	return drafts
}

func (s *session) undoConnector(ctx context.Context, c install.Connector) error {
	_, err := s.removeConnections(ctx, c)
	if err == nil {
		_, err = client.Call(ctx, s.Client, route.DeleteConnector.At(c.ID))
	}
	return err
}

func originFlags(command *cobra.Command, to *install.Origin, allow *[]string) {
	flags := command.Flags()
	flags.StringArrayVar(allow, "allow", nil,
		"a permission: files.read:PATH, files.write:PATH, network, network:PORT, run or home; may be repeated")
	flags.StringVar(&to.Bin, "bin", "", "which of a package's programs to start, or what to start in a folder that has no manifest")
	flags.StringArrayVar(&to.With, "with", nil, "a package to install beside a Python package or a script; may be repeated")
	flags.StringVar(&to.Digest, "digest", "", "refuse any release but the one with this digest")
	flags.StringVar(&to.Signature, "signature", "", "the signature of a release that carries none")
	flags.BoolVar(&to.AllowScripts, "allow-scripts", false, "run npm packages' install scripts, outside the sandbox")
	flags.StringVar(&to.Runtime, "runtime", "", "the runtime to use; by default the first that fits")
}

// makeAbsolute makes the source path and the paths in the permissions absolute, since the server has a different working directory.
func makeAbsolute(origin *install.Origin, allow *[]string) (err error) {
	if !release.IsPackage(origin.Source) {
		if origin.Source, err = filepath.Abs(origin.Source); err != nil {
			return err
		}
	}
	*allow, err = absolutePermissions(*allow)
	return err
}

func absolutePermissions(given []string) ([]string, error) {
	permissions := []string{}
	for _, permission := range given {
		if name, path, _ := strings.Cut(permission, ":"); strings.HasPrefix(name, "files.") && path != "" && !strings.HasPrefix(path, "~") {
			path, err := filepath.Abs(path)
			if err != nil {
				return nil, err
			}
			permission = name + ":" + path
		}
		if permission != "" {
			permissions = append(permissions, permission)
		}
	}
	return permissions, nil
}
