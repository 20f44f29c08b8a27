package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

func (a *app) skillAssign() *cobra.Command {
	return &cobra.Command{
		Use: "assign AGENT SKILL[@VERSION]...", Short: "Give skills to an agent; with no version, each run gets the newest", Args: twoOrMore,
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			return s.changeAssignments(ctx, args[0], func(skills []skill.Assignment) ([]skill.Assignment, error) {
				for _, wanted := range args[1:] {
					found, version, err := s.findSkill(ctx, wanted)
					if err != nil {
						return nil, err
					}
					skills = withSkill(skills, skill.Assignment{Key: found.Key, VersionID: ptr.NonZero(version)})
				}
				return skills, nil
			})
		}),
	}
}

func (a *app) skillUnassign() *cobra.Command {
	return &cobra.Command{
		Use: "unassign AGENT SKILL...", Short: "Take skills off an agent", Args: twoOrMore,
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			return s.changeAssignments(ctx, args[0], func(skills []skill.Assignment) ([]skill.Assignment, error) {
				for _, key := range args[1:] {
					has := func(one skill.Assignment) bool { return one.Key == key }
					// Match the key against the agent's assignments before looking the skill up, so that a deleted skill can
					// be unassigned too.
					if !slices.ContainsFunc(skills, has) {
						if found, _, err := s.findSkill(ctx, key); err == nil {
							key = found.Key
						}
					}
					if !slices.ContainsFunc(skills, has) {
						return nil, fault.New(fault.NotFound, "%s has no skill %s; see `belay skill list --agent %[1]q`", args[0], key)
					}
					skills = slices.DeleteFunc(skills, has)
				}
				return skills, nil
			})
		}),
	}
}

// changeAssignments applies change to an agent's skill assignments and prints the result. If change is nil, it only prints them.
func (s *session) changeAssignments(ctx context.Context, agent string, change func([]skill.Assignment) ([]skill.Assignment, error)) error {
	id, err := agentNoun.id(ctx, s, agent)
	if err != nil {
		return err
	}
	skills, err := client.Call(ctx, s.Client, route.GetAgentSkills.At(id))
	if err == nil && change != nil {
		if skills, err = change(skills); err == nil {
			skills, err = client.Send(ctx, s.Client, route.PutAgentSkills.At(id), skills)
		}
	}
	if err != nil {
		return err
	}
	return printList(s.app, skills, agent+" has no skills.", []string{"SKILL", "VERSION"}, func(one skill.Assignment) []string {
		return []string{one.Key, s.versionOf(ctx, one)}
	})
}

// versionOf returns a label for an assignment's version, or the version's id if its skill has been deleted.
func (s *session) versionOf(ctx context.Context, one skill.Assignment) string {
	if one.VersionID == nil {
		return "newest"
	}
	if found, _, err := s.findSkill(ctx, one.Key); err == nil {
		if version, err := client.Call(ctx, s.Client, route.GetSkillVersion.At(found.ID, *one.VersionID)); err == nil {
			return versionLabel(version.Number)
		}
	}
	return *one.VersionID
}

// holdersOf returns the names of the agents that have the skill with this key.
func (s *session) holdersOf(ctx context.Context, key string) ([]string, error) {
	agents, err := listIn(ctx, s, route.ListAgents, client.All)
	if err != nil {
		return nil, err
	}
	holders := []string{}
	for _, agent := range agents {
		skills, err := client.Call(ctx, s.Client, route.GetAgentSkills.At(agent.ID))
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(skills, func(one skill.Assignment) bool { return one.Key == key }) {
			holders = append(holders, agent.Name)
		}
	}
	slices.SortFunc(holders, strings.Compare)
	return holders, nil
}
