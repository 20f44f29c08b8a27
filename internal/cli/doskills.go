package cli

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/skill"
)

// importSkills imports each source, and returns its skills at the versions that it holds now.
func (s *session) importSkills(ctx context.Context, sources []string) ([]skill.Assignment, error) {
	var added []skill.Assignment
	for _, source := range sources {
		path, err := filepath.Abs(source)
		if err != nil {
			return nil, err
		}
		imported, err := postIn[skill.Imported](ctx, s, "/skills/import", skill.ImportRequest{Source: path})
		if err != nil {
			return nil, err
		}
		for _, found := range imported.Skills {
			added = withSkill(added, skill.Assignment{Key: found.Key, VersionID: &found.VersionID})
		}
	}
	return added, nil
}

func withSkill(skills []skill.Assignment, added skill.Assignment) []skill.Assignment {
	return append(slices.DeleteFunc(skills, func(other skill.Assignment) bool { return other.Key == added.Key }), added)
}

// giveSkills gives an agent the skills of its base, which may be itself or none, and the added ones.
func (s *session) giveSkills(ctx context.Context, baseID, agentID string, added []skill.Assignment) (err error) {
	if len(added) == 0 && (baseID == "" || baseID == agentID) {
		return nil
	}
	skills := []skill.Assignment{}
	if baseID != "" {
		if skills, err = client.Get[[]skill.Assignment](ctx, s.Client, client.Path("/api/agents/%s/skills", baseID)); err != nil {
			return err
		}
	}
	for _, one := range added {
		skills = withSkill(skills, one)
	}
	_, err = client.Send[[]skill.Assignment](ctx, s.Client, http.MethodPut, client.Path("/api/agents/%s/skills", agentID), skills)
	return err
}
