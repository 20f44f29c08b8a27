package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/stringx"
)

func (a *app) skillCommand() *cobra.Command {
	return group("skill", "Import skills, see what they hold, and give them to agents",
		a.skillAdd(), a.skillList(), a.skillShow(), a.skillUpdate(), a.skillDiff(), a.skillEdit(), a.skillRemove(),
		a.skillAssign(), a.skillUnassign(), a.skillInspect())
}

func (s *session) listSkills(ctx context.Context) ([]skill.Skill, error) {
	return listIn(ctx, s, route.ListSkills, client.All)
}

// findSkill finds a skill by its key, id or name, which may be followed by @VERSION.
func (s *session) findSkill(ctx context.Context, wanted string) (found skill.Skill, version string, err error) {
	skills, err := s.listSkills(ctx)
	if err != nil {
		return found, "", err
	}
	found, err = pickSkill(skills, wanted)
	if at := strings.LastIndexByte(wanted, '@'); at > 0 && fault.Is(err, fault.NotFound) {
		version = wanted[at+1:]
		found, err = pickSkill(skills, wanted[:at])
	}
	return found, version, err
}

// findWholeSkill is like findSkill, but refuses an @VERSION suffix. It is for commands that act on all versions of a skill.
func (s *session) findWholeSkill(ctx context.Context, wanted string) (skill.Skill, error) {
	found, version, err := s.findSkill(ctx, wanted)
	if err == nil && version != "" {
		err = fault.New(fault.Usage, "this command takes a whole skill, not one version; leave @%s out", version)
	}
	return found, err
}

func pickSkill(skills []skill.Skill, wanted string) (skill.Skill, error) {
	if at := slices.IndexFunc(skills, func(s skill.Skill) bool { return s.Key == wanted }); at >= 0 {
		return skills[at], nil
	}
	found, err := pick(skills, "skill", wanted, func(s skill.Skill) []string { return []string{s.ID, s.Key, s.Name} })
	if fault.Is(err, fault.NotFound) {
		err = fault.New(fault.NotFound, "%w; see `belay skill list`", err)
	}
	return found, err
}

func versionLabel(number int64) string { return "v" + strconv.FormatInt(number, 10) }

func originLabel(o skill.Origin) string {
	if o.Ref != "" {
		return o.Source + "#" + o.Ref
	}
	return cmp.Or(o.Source, "upload of "+o.Upload)
}

func (a *app) skillList() *cobra.Command {
	var agent string
	command := &cobra.Command{
		Use: "list", Short: "List skills", Args: noArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			if agent != "" {
				return s.changeAssignments(ctx, agent, nil)
			}
			skills, err := s.listSkills(ctx)
			if err != nil {
				return err
			}
			slices.SortFunc(skills, func(a, b skill.Skill) int { return strings.Compare(a.Key, b.Key) })
			return printList(a, skills, "No skills. Import some with: belay skill add SOURCE", []string{
				"SKILL", "VERSION", "AS", "UPDATED", "DESCRIPTION",
			}, func(s skill.Skill) []string {
				return []string{s.Key, versionLabel(s.VersionNumber), s.As, when(s.UpdatedAt), stringx.Clip(s.Description, 80)}
			})
		}),
	}
	command.Flags().StringVar(&agent, "agent", "", "list what this agent is assigned")
	return command
}

func (a *app) skillEdit() *cobra.Command {
	var key, location, ref, path string
	command := &cobra.Command{Use: "edit SKILL", Short: "Change a skill's key, or where its updates come from", Args: exactly("SKILL")}
	given := func(flag string, value *string) *string {
		if !command.Flags().Changed(flag) {
			return nil
		}
		return value
	}
	command.RunE = a.connected(func(ctx context.Context, s *session, args []string) error {
		found, err := s.findWholeSkill(ctx, args[0])
		if err != nil {
			return err
		}
		patch := skill.Patch{Key: given("key", &key), Ref: given("ref", &ref), Path: given("path", &path)}
		if location != "" {
			request, err := locateSkills(location, skill.ImportRequest{Ref: ref})
			if err != nil {
				return err
			}
			patch.Source, patch.Ref = &request.Source, &request.Ref
		}
		if patch == (skill.Patch{}) {
			return fault.New(fault.Usage, "nothing to change; give --key, --source, --ref or --path")
		}
		if found, err = client.Send(ctx, s.Client, route.EditSkill.At(found.ID), patch); err != nil {
			return err
		}
		if a.json {
			return a.out.json(found)
		}
		a.out.fields("Skill", found.Key, "Source", originLabel(found.Origin), "Path", found.Path)
		return nil
	})
	command.Flags().StringVar(&key, "key", "", "the new key; agents keep the skill")
	command.Flags().StringVar(&location, "source", "", "the folder, archive or git URL that updates read")
	command.Flags().StringVar(&ref, "ref", "", "the branch, tag or commit that updates read")
	command.Flags().StringVar(&path, "path", "", "where the skill is in its source")
	return command
}

func (a *app) skillRemove() *cobra.Command {
	return &cobra.Command{
		Use: "rm SKILL", Short: "Delete a skill with all its versions", Args: exactly("SKILL"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			found, err := s.findWholeSkill(ctx, args[0])
			if err != nil {
				return err
			}
			holders, err := s.holdersOf(ctx, found.Key)
			if err != nil {
				return err
			}
			if _, err := client.Call(ctx, s.Client, route.DeleteSkill.At(found.ID)); err != nil {
				return err
			}
			for _, agent := range holders {
				a.err.styled(yellow,
					"%s still has this skill, and its runs will fail. Import and assign it again, or run: belay skill unassign %[1]q %q", agent, found.Key)
			}
			if a.json {
				return a.out.json(found)
			}
			a.out.line("Deleted %s.", found.Key)
			return nil
		}),
	}
}
