package cli

import (
	"context"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/route"
)

var runtimeNoun = noun[install.Runtime]{
	singular: "runtime", plural: "connector runtimes", command: "connector runtime",
	header:    []string{"NAME", "KIND", "VERSION", "ABI", "PATH"},
	listRoute: route.ListRuntimes, getRoute: route.GetRuntime,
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
		if r, err = client.Send(ctx, s.Client, route.AcceptRuntime.At(r.ID), acceptance); err != nil {
			return err
		}
		return a.report(r, "Accepted the runtime %s: %s %s at %s.", r.Name, r.Kind, r.Version, r.Path)
	})
	accept.Flags().StringVar(&acceptance.Path, "path", "", "its new place, if it has moved")
	return group("runtime", "Choose the interpreters that connectors run on",
		n.list(a), n.show(a), a.runtimeAdd(), accept, n.rm(a, route.DeleteRuntime))
}

func (a *app) runtimeAdd() *cobra.Command {
	var draft install.RuntimeDraft
	command := &cobra.Command{
		Use: "add NAME PATH", Short: "Supply an interpreter, which the host's upgrades leave alone", Args: exactly("NAME", "PATH"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			create, err := inCompany(ctx, s, route.CreateRuntime)
			if err != nil {
				return err
			}
			if draft.Path, err = filepath.Abs(args[1]); err != nil {
				return err
			}
			draft.Name = args[0]
			if draft.Kind == "" {
				draft.Kind = release.Node
				if strings.HasPrefix(filepath.Base(draft.Path), "py") {
					draft.Kind = release.Python
				}
			}
			return sendChange(ctx, s, runtimeNoun, "Added", create, draft)
		}),
	}
	command.Flags().StringVar(&draft.Kind, "kind", "", "node or python; by default it follows from the file's name")
	return command
}
