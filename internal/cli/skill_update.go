package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

func (a *app) skillUpdate() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use: "update SKILL... | --all", Short: "Read skills again from their sources, and show what changed",
		Args: func(_ *cobra.Command, args []string) error {
			if all == (len(args) > 0) {
				return fault.New(fault.Usage, "name the skills to update, or give --all")
			}
			return nil
		},
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			skills, err := s.skillsToUpdate(ctx, args)
			if err != nil {
				return err
			}
			progress := a.showProgress("Updating")
			result, err := s.sendUpdates(ctx, skills)
			progress.end()
			if err != nil {
				return err
			}
			if len(skills) == 1 && len(result.Errors) == 1 {
				return errors.New(result.Errors[0])
			}
			for _, updated := range result.Skills {
				a.printUpdated(updated)
			}
			a.printFindings(nil, result.Errors)
			if a.json {
				if err := a.out.json(result.Skills); err != nil {
					return err
				}
			}
			return importFailure(result.Errors)
		}),
	}
	command.Flags().BoolVar(&all, "all", false, "every skill that has a source")
	return command
}

// sendUpdates updates skills, in as many requests as the API's limit on ids needs.
func (s *session) sendUpdates(ctx context.Context, skills []skill.Skill) (skill.Updates, error) {
	const maxIDs = 1000
	var ids []string
	for _, one := range skills {
		if !slices.Contains(ids, one.ID) {
			ids = append(ids, one.ID)
		}
	}
	all := skill.Updates{Skills: []skill.Updated{}}
	for some := range slices.Chunk(ids, maxIDs) {
		result, err := sendIn(ctx, s, route.UpdateSkills, skill.UpdateRequest{IDs: some})
		if err != nil {
			return all, err
		}
		all.Skills, all.Errors = append(all.Skills, result.Skills...), append(all.Errors, result.Errors...)
	}
	return all, nil
}

func (s *session) skillsToUpdate(ctx context.Context, names []string) ([]skill.Skill, error) {
	skills, err := s.listSkills(ctx)
	if len(names) == 0 {
		return slices.DeleteFunc(skills, func(one skill.Skill) bool { return one.Source == "" }), err
	}
	named := make([]skill.Skill, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		named[i], err = pickSkill(skills, names[i])
	}
	return named, err
}

func (a *app) printUpdated(updated skill.Updated) {
	a.printFindings(updated.Warnings, nil)
	if a.json {
		return
	}
	a.out.styled(bold, "%s  %s  %s", updated.Key, versionLabel(updated.VersionNumber), updated.Status)
	var rows [][]string
	for _, change := range updated.Changes {
		rows = append(rows, []string{"", string(change.Status), change.Path, summaryOf(change)})
	}
	a.out.table(rows)
}

func (a *app) skillDiff() *cobra.Command {
	return &cobra.Command{
		Use: "diff SKILL [FROM [TO]]", Short: "Show how two versions differ; by default, the newest two", Args: between(1, 3),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			found, err := s.findWholeSkill(ctx, args[0])
			if err != nil {
				return err
			}
			versions := append(args[1:], "", "")
			diff, err := client.Call(ctx, s.Client, route.DiffSkill.Where(skill.DiffRequest{From: versions[0], To: versions[1]}).At(found.ID))
			if err != nil {
				return err
			}
			if a.json {
				return a.out.json(diff)
			}
			if len(diff.Changes) == 0 {
				a.err.line("An agent sees the same files in %s and %s of %s.", versionLabel(diff.From.Number), versionLabel(diff.To.Number), found.Key)
			}
			a.out.changes("", diff.Changes)
			return nil
		}),
	}
}
