package cli

import (
	"context"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control/install"
)

var runtimeNoun = noun[install.Runtime]{
	singular: "runtime", plural: "connector-runtimes", command: "connector runtime", header: []string{"NAME", "KIND", "VERSION", "ABI", "PATH"},
	names: func(r install.Runtime) []string { return []string{r.ID, r.Name} },
	row:   func(r install.Runtime) []string { return []string{r.Name, r.Kind, r.Version, r.ABI, r.Path} },
	details: func(r install.Runtime) []string {
		return []string{"SHA-256", r.SHA256, "Size", strconv.FormatInt(r.Size, 10), "Accepted", when(r.UpdatedAt)}
	},
}

func (a *app) connectorRuntime() *cobra.Command {
	n := runtimeNoun
	var acceptance install.Acceptance
	accept := n.on(a, "accept", "Accept an interpreter as it is now", func(ctx context.Context, s *session, r install.Runtime) (err error) {
		if acceptance.Path != "" {
			if acceptance.Path, err = filepath.Abs(acceptance.Path); err != nil {
				return err
			}
		}
		if r, err = client.Post[install.Runtime](ctx, s.Client, n.path(r)+"/accept", acceptance); err != nil {
			return err
		}
		return a.report(r, "Accepted the runtime %s: %s %s at %s.", r.Name, r.Kind, r.Version, r.Path)
	})
	accept.Flags().StringVar(&acceptance.Path, "path", "", "its new place, if it has moved")
	return group("runtime", "Choose the interpreters that connectors run on", n.list(a), n.show(a), a.runtimeAdd(), accept, n.rm(a))
}

func (a *app) runtimeAdd() *cobra.Command {
	var draft install.RuntimeDraft
	command := &cobra.Command{
		Use: "add NAME PATH", Short: "Supply an interpreter, which the host's upgrades leave alone", Args: exactly("NAME", "PATH"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			path, err := runtimeNoun.listPath(ctx, s)
			if err != nil {
				return err
			}
			if draft.Path, err = filepath.Abs(args[1]); err != nil {
				return err
			}
			if draft.Name = args[0]; draft.Kind == "" {
				draft.Kind = release.Node
				if strings.HasPrefix(filepath.Base(draft.Path), "py") {
					draft.Kind = release.Python
				}
			}
			return runtimeNoun.send(ctx, s, "Added", http.MethodPost, path, draft)
		}),
	}
	command.Flags().StringVar(&draft.Kind, "kind", "", "node or python; by default it follows from the file's name")
	return command
}
