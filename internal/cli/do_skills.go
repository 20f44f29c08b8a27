package cli

import (
	"context"
	"os"
	"slices"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/source"
)

// importSkills resolves each --skill value to skill assignments, importing skills as needed. It stops at the first value
// that fails.
func (s *session) importSkills(ctx context.Context, sources []string) ([]skill.Assignment, error) {
	var added []skill.Assignment
	for _, location := range sources {
		found, err := s.skillsOf(ctx, location)
		if err != nil {
			return nil, err
		}
		for _, one := range found {
			added = withSkill(added, one)
		}
	}
	return added, nil
}

// skillsOf resolves a --skill value. A skill that it imports is pinned to that version.
func (s *session) skillsOf(ctx context.Context, location string) ([]skill.Assignment, error) {
	saved, imported, err := s.resolveSkill(ctx, location, skill.ImportRequest{KeepOthers: true})
	return append(saved, assignmentsOf(imported, true)...), err
}

// resolveSkill tries a --skill value as a path, then as an imported skill's key, then as a git URL. It returns that skill, or else what
// it has imported with the given options.
func (s *session) resolveSkill(
	ctx context.Context, location string, options skill.ImportRequest,
) (saved []skill.Assignment, imported skill.Imported, err error) {
	if _, err := os.Stat(location); err != nil {
		switch found, version, err := s.findSkill(ctx, location); {
		case err == nil && version != "":
			pinned, err := client.Call(ctx, s.Client, route.GetSkillVersion.At(found.ID, version))
			return []skill.Assignment{{Key: found.Key, VersionID: &pinned.ID}}, imported, err
		case !fault.Is(err, fault.NotFound):
			return []skill.Assignment{{Key: found.Key}}, imported, err
		case !source.IsAddress(location):
			return nil, imported, fault.New(fault.NotFound,
				"--skill %s is neither a path, a git URL nor an imported skill; see `belay skill list`", location)
		}
	}
	request, err := locateSkills(location, options)
	if err != nil {
		return nil, imported, err
	}
	if imported, err = s.sendImport(ctx, request); err != nil {
		return nil, imported, err
	}
	s.app.printFindings(imported.Warnings, imported.Errors)
	return nil, imported, importFailure(imported.Errors)
}

func withSkill(skills []skill.Assignment, added skill.Assignment) []skill.Assignment {
	return append(slices.DeleteFunc(skills, func(other skill.Assignment) bool { return other.Key == added.Key }), added)
}

// giveSkills sets the skills of the agent agentID to the skills of the agent baseID plus added. baseID may equal agentID, or
// be empty.
func (s *session) giveSkills(ctx context.Context, baseID, agentID string, added []skill.Assignment) (err error) {
	if len(added) == 0 && (baseID == "" || baseID == agentID) {
		return nil
	}
	skills := []skill.Assignment{}
	if baseID != "" {
		if skills, err = client.Call(ctx, s.Client, route.GetAgentSkills.At(baseID)); err != nil {
			return err
		}
	}
	for _, one := range added {
		skills = withSkill(skills, one)
	}
	_, err = client.Send(ctx, s.Client, route.PutAgentSkills.At(agentID), skills)
	return err
}
