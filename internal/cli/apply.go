package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/team"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/route"
)

func (a *app) applyCommand() *cobra.Command {
	var request team.ApplyRequest
	var schema bool
	command := &cobra.Command{
		Use: "apply [FILE or FOLDER]", Short: "Make a company match belay.yaml, whole or not at all", Args: between(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if schema {
				text, err := teamfile.Schema()
				a.out.write(plain, string(text))
				return err
			}
			return a.apply(cmd.Context(), append(args, ".")[0], request)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&request.DryRun, "dry-run", false, "show the plan, and change nothing")
	flags.BoolVar(&request.Locked, "locked", false, "refuse if anything differs from belay.lock")
	flags.BoolVar(&request.Update, "update", false, "resolve branches and tags again, whatever belay.lock says")
	flags.BoolVar(&schema, "schema", false, "print the file's JSON Schema, for an editor")
	command.MarkFlagsMutuallyExclusive("locked", "update")
	return command
}

func (a *app) apply(ctx context.Context, location string, request team.ApplyRequest) error {
	if info, err := os.Stat(location); err == nil && info.IsDir() {
		location = filepath.Join(location, teamfile.Name)
	}
	dir, err := filepath.Abs(filepath.Dir(location))
	if err != nil {
		return err
	}
	request.File = filepath.Base(location)
	gathered, err := teamfile.Gather(ctx, dir, request.File)
	if err != nil {
		return err
	}
	if err := gathered.Err(); err != nil {
		return err
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	request.Files = gathered.Files
	if s.home != "" {
		request.Dir = dir
	}
	at := route.Apply
	if a.wantedCompany() != "" {
		at = route.ApplyToCompany
	}
	to, err := inCompany(ctx, s, at)
	if err != nil {
		return err
	}
	applied, err := sendWithProgress(ctx, s, "Applying "+request.File, to, request)
	if err != nil {
		return err
	}
	applied.Warnings = append(applied.Warnings, gathered.Warnings...)
	// Print before writing the lock file, so that secrets that are shown only once are not lost if that write fails.
	if err := a.printApplied(applied); err != nil || request.DryRun || request.Locked {
		return err
	}
	if err := writeLock(dir, teamfile.File{Path: teamfile.LockName(request.File), Text: applied.Lock}); err != nil {
		return fmt.Errorf("the team is applied, but its lock was not written: %w; mend that, and apply again", err)
	}
	return nil
}

func writeLock(dir string, lock teamfile.File) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return teamfile.Put(root, lock)
}

func (a *app) printApplied(applied team.Applied) error {
	if a.json {
		return a.out.json(applied)
	}
	created := 0
	for _, change := range applied.Changes {
		if change.Action == team.Create {
			created++
			a.out.styled(green, "+ %s %s", change.Kind, change.Name)
		} else {
			a.out.styled(yellow, "~ %s %s", change.Kind, change.Name)
		}
		for _, field := range change.Fields {
			if field.From == "" {
				a.out.line("    %s: %s", field.Field, oneLine(field.To))
			} else {
				a.out.line("    %s: %s → %s", field.Field, oneLine(field.From), oneLine(cmp.Or(field.To, "none")))
			}
		}
	}
	if len(applied.Unnamed) > 0 {
		a.out.styled(dim, "Not in the file, and left as they are: %s", strings.Join(applied.Unnamed, ", "))
	}
	for _, made := range applied.ShownOnce {
		a.out.line("%s takes posts at %s, signed with this secret, which is shown only now: %s", made.For, made.Path, made.Secret)
	}
	a.printFindings(applied.Warnings, nil)
	switch updated := len(applied.Changes) - created; {
	case len(applied.Changes) == 0:
		a.out.line("No changes.")
	case applied.DryRun:
		a.out.line("Dry run: %d to create, %d to update. Nothing was changed.", created, updated)
	default:
		a.out.line("Applied: %d created, %d updated.", created, updated)
	}
	return nil
}
