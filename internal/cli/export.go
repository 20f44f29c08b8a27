package cli

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/route"
)

func (a *app) exportCommand() *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use: "export [FOLDER]", Short: "Write a company as belay.yaml, belay.lock and the files that they name", Args: between(0, 1),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			exported, err := sendIn(ctx, s, route.Export, route.None{})
			if err != nil {
				return err
			}
			dir := append(args, ".")[0]
			if err := teamfile.Write(dir, exported.Files, force); err != nil {
				return err
			}
			paths := make([]string, len(exported.Files))
			for i, file := range exported.Files {
				paths[i] = file.Path
			}
			if a.json {
				return a.out.json(struct {
					Files    []string `json:"files"`
					Warnings []string `json:"warnings"`
				}{paths, exported.Warnings})
			}
			a.printFindings(exported.Warnings, nil)
			a.out.line("Wrote %s, its lock, and the files that it names (%d).", filepath.Join(dir, teamfile.Name), len(paths)-2)
			return nil
		}),
	}
	command.Flags().BoolVar(&force, "force", false, "replace files that differ, and remove others from the team's own folders")
	return command
}
