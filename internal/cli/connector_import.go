package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/connector/mcpconfig"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/textfile"
)

// imported describes the import of one server from an MCP settings file. It starts as the plan, and is updated with the outcome.
type imported struct {
	Name    string `json:"name"`
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitempty"`

	Source string   `json:"source,omitempty"`
	Args   []string `json:"args,omitempty"`
	Allow  []string `json:"allow,omitempty"`
	// Plain holds the headers or variables that are stored as plain text. Secrets maps the name of every other header or
	// variable to the key of the secret that stores its value.
	Plain   map[string]string `json:"plain,omitempty"`
	Secrets map[string]string `json:"secrets,omitempty"`

	bin string
}

func (a *app) connectorImport() *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use: "import FILE", Short: "Bring in the MCP servers of Claude, Cursor or VS Code, pinned and with their keys as secrets",
		Args: exactly("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			servers, err := readServers(args[0])
			if err != nil {
				return err
			}
			var s *session
			if !dryRun {
				if s, err = a.connect(cmd.Context()); err != nil {
					return err
				}
				defer s.close()
			}
			return a.importServers(cmd.Context(), s, servers)
		},
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would be done")
	return command
}

func readServers(path string) ([]mcpconfig.Server, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	vars := mcpconfig.Variables{Lookup: os.LookupEnv}
	vars.Home, _ = os.UserHomeDir() // on error Home is empty, like any unset variable
	if vars.Workspace, err = os.Getwd(); err != nil {
		return nil, err
	}
	if folder, err := filepath.Abs(filepath.Dir(path)); err == nil && filepath.Base(folder) == ".vscode" {
		vars.Workspace = filepath.Dir(folder)
	}
	servers, err := mcpconfig.Parse(text, vars)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return servers, nil
}

// importServers imports each server and prints the results. With a nil session it only prints the plan.
func (a *app) importServers(ctx context.Context, s *session, servers []mcpconfig.Server) error {
	results := []imported{}
	var failed int
	for _, server := range servers {
		result, err := planImport(ctx, server)
		if err == nil && s != nil && result.Outcome == "planned" {
			err = s.carryOutImport(ctx, server, &result)
		}
		if err != nil {
			result, failed = imported{Name: server.Name, Outcome: "failed", Reason: err.Error()}, failed+1
		}
		results = append(results, result)
		if !a.json {
			a.printImportedServer(result)
		}
	}
	if a.json {
		if err := a.out.json(results); err != nil {
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d servers cannot be imported", failed, len(servers))
	}
	return ctx.Err()
}

func (a *app) printImportedServer(r imported) {
	a.out.styled(map[string]style{"failed": red, "skipped": dim}[r.Outcome], "%s: %s",
		r.Name, strings.Join(slices.DeleteFunc([]string{r.Outcome, r.Source, r.Reason}, func(s string) bool { return s == "" }), "; "))
	a.out.fields("  May use", strings.Join(r.Allow, " "), "  Secrets", labelsText(r.Secrets))
}

var (
	notInSecretKey     = regexp.MustCompile(`[^A-Za-z0-9]+`)
	notInConnectorName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
)

func planImport(ctx context.Context, server mcpconfig.Server) (imported, error) {
	plan := imported{Name: server.Name, Outcome: "planned", Source: server.URL, Plain: map[string]string{}, Secrets: map[string]string{}}
	if server.Disabled {
		return imported{Name: server.Name, Outcome: "skipped", Reason: "it is disabled"}, nil
	}
	if server.Problem != nil {
		return plan, server.Problem
	}
	if err := server.ExposedKey(); err != nil {
		return plan, err
	}
	for name, value := range valuesOf(server) {
		if mcpconfig.LooksLikeKey(name, value) {
			plan.Secrets[name] = strings.ToUpper(notInSecretKey.ReplaceAllString("MCP_"+server.Name+"_"+name, "_"))
		} else {
			plan.Plain[name] = value
		}
	}
	if server.URL != "" {
		return plan, nil
	}
	found, err := server.Package()
	if err == nil {
		found.Version, err = found.Resolve(ctx)
	}
	plan.Name = strings.Trim(notInConnectorName.ReplaceAllString(server.Name, "-"), "._-")
	plan.Source, plan.bin, plan.Allow = "npm:"+found.Name+"@"+found.Version, found.Bin, []string{"network"}
	for _, arg := range found.Args {
		arg, permission := placePath(arg, server.Dir)
		if permission != "" {
			plan.Allow = append(plan.Allow, permission)
		}
		plan.Args = append(plan.Args, arg)
	}
	return plan, err
}

// placePath makes a path in a connector's argument absolute, since the connector runs with a different working directory and
// home folder. It also returns the file permission that the connector needs for the path, but no permission if the path is
// the user's home folder or one of its parents.
func placePath(arg, dir string) (placed, permission string) {
	flag, path := "", arg
	if name, value, found := strings.Cut(arg, "="); found && strings.HasPrefix(name, "-") {
		flag, path = name+"=", value
	}
	if !strings.Contains(path, "/") && path != "." && path != "~" {
		return arg, ""
	}
	home, _ := os.UserHomeDir() // on error home is empty, and ~ is not expanded
	if home != "" && strings.HasPrefix(path+"/", "~/") {
		path = filepath.Join(home, path[1:])
	} else if !filepath.IsAbs(path) {
		// Abs fails only if the working directory is unknown, and that was read successfully a moment ago.
		path, _ = filepath.Abs(filepath.Join(dir, path))
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return arg, ""
	case path == "/" || proc.Within(home, path):
		return flag + path, ""
	case info.IsDir():
		return flag + path, "files.write:" + path
	default:
		return flag + path, "files.read:" + path
	}
}

func valuesOf(server mcpconfig.Server) map[string]string {
	if server.URL != "" {
		return server.Headers
	}
	return server.Env
}

// carryOutImport creates one server's secrets, connector and connection. If a step fails, it removes what it has created.
func (s *session) carryOutImport(ctx context.Context, server mcpconfig.Server, plan *imported) (err error) {
	if _, err := connectionNoun.find(ctx, s, plan.Name); !fault.Is(err, fault.NotFound) {
		*plan = imported{Name: plan.Name, Outcome: "skipped", Reason: "a connection has this name already"}
		return err
	}
	var made []secret.Secret
	defer func() {
		for i := 0; i < len(made) && err != nil; i++ {
			_, undone := client.Call(context.WithoutCancel(ctx), s.Client, route.DeleteSecret.At(made[i].ID))
			err = errors.Join(err, undone)
		}
	}()
	values := map[string]org.EnvValue{}
	for name, text := range plan.Plain {
		values[name] = org.EnvValue{Text: text}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Secrets)) {
		stored, err := s.storeUnderFreeKey(ctx, plan.Secrets[name], valuesOf(server)[name])
		if err != nil {
			return err
		}
		made, plan.Secrets[name], values[name] = append(made, stored), stored.Key, org.EnvValue{Secret: stored.Key}
	}
	connection, err := s.connectImported(ctx, server, *plan, values)
	plan.Outcome = "imported"
	if connection.Health != enum.HealthHealthy {
		plan.Reason = "it is not healthy yet: " + ptr.Value(connection.HealthReason)
	}
	return err
}

func (s *session) connectImported(
	ctx context.Context, server mcpconfig.Server, plan imported, values map[string]org.EnvValue,
) (connection.Connection, error) {
	if server.URL != "" {
		draft := connection.Draft{Name: plan.Name, Transport: connector.MCPRemote}
		draft.URL, draft.Headers = &server.URL, &values
		return s.addConnection(ctx, draft)
	}
	request := connectorRequest{settings: values}
	request.Name, request.Source, request.Bin, request.Args, request.Allow = plan.Name, plan.Source, plan.bin, plan.Args, plan.Allow
	added, err := s.addConnector(ctx, request)
	if err != nil {
		return connection.Connection{}, err
	}
	return added.Connections[0], nil
}

func (s *session) storeUnderFreeKey(ctx context.Context, key, value string) (secret.Secret, error) {
	draft := secret.Draft{Key: key, Patch: secret.Patch{Value: value}}
	for suffix := 2; ; suffix++ {
		if stored, err := sendIn(ctx, s, route.CreateSecret, draft); !fault.Is(err, fault.Conflict) {
			return stored, err
		}
		draft.Key = fmt.Sprint(key, "_", suffix)
	}
}
