package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/skill"
)

func (a *app) skillInspect() *cobra.Command {
	var flags importFlags
	command := &cobra.Command{
		Use: "inspect SOURCE", Short: "Show what an import would find, with no server", Args: exactly("SOURCE"),
		Long: "Read a SKILL.md, a folder, an archive or a git URL as an import would, and store nothing. Any error makes the exit status 1.",
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := flags.requestFor(args[0])
			if err != nil {
				return err
			}
			progress := a.showProgress("Reading")
			found, err := skill.Inspect(cmd.Context(), request)
			progress.end()
			if err != nil {
				return err
			}
			if err := a.printFound(found.Skills); err != nil {
				return err
			}
			a.printFindings(found.Warnings, found.Errors)
			return importFailure(found.Errors)
		},
	}
	flags.addTo(command)
	return command
}

func (a *app) printFound(skills []skill.Found) error {
	if a.json {
		return a.out.json(append([]skill.Found{}, skills...))
	}
	for _, one := range skills {
		a.out.styled(bold, "%s", one.Key)
		a.out.line("  %s", oneLine(one.Description))
		a.printFindings(one.Warnings, nil)
	}
	return nil
}
