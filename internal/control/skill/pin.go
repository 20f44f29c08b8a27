package skill

import (
	"context"
	"slices"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Pin resolves each of an agent's skills to an exact version, for a run's context. The result is sorted by key.
func (s *Service) Pin(ctx context.Context, companyID, agentID string) ([]manifest.Skill, error) {
	skills, err := assignments(ctx, s.Store.Queries, agentID)
	if err != nil {
		return nil, err
	}
	// Read all the versions in one query, so that a concurrent import cannot give the run a mix of old and new skills.
	rows, err := s.Store.ListAssignedVersions(ctx, companyID, agentID)
	if err != nil {
		return nil, err
	}
	versions := make(map[string]db.SkillVersion, len(rows))
	for _, row := range rows {
		versions[row.Key] = row.SkillVersion
	}
	pins, names := make([]manifest.Skill, len(skills)), runtimeNames{}
	for i, skill := range skills {
		version, found := versions[skill.Key]
		if !found { // look it up by itself, to get an error that says what is missing
			if version, err = assignedVersion(ctx, s.Store.Queries, companyID, skill); err != nil {
				return nil, err
			}
		}
		if err := names.add(skill.Key, version.Name); err != nil {
			return nil, err
		}
		if pins[i], err = pinOf(skill.Key, version); err != nil {
			return nil, err
		}
	}
	return pins, nil
}

// Repin returns a copy of pins in which one skill is pinned to the given version. It adds the skill if pins lacks it.
func (s *Service) Repin(ctx context.Context, companyID string, pins []manifest.Skill, skill Assignment) ([]manifest.Skill, error) {
	if _, err := s.Store.GetSkillByKey(ctx, companyID, skill.Key); store.IsNoRows(err) {
		return nil, fault.New(fault.NotFound, "there is no skill %.130q; `belay skill list` has their keys", skill.Key)
	}
	version, err := assignedVersion(ctx, s.Store.Queries, companyID, skill)
	if err != nil {
		return nil, err
	}
	pin, err := pinOf(skill.Key, version)
	if err != nil {
		return nil, err
	}
	pins = append(slices.DeleteFunc(slices.Clone(pins), func(other manifest.Skill) bool { return other.Key == skill.Key }), pin)
	names := runtimeNames{}
	for _, pin := range pins {
		if err := names.add(pin.Key, pin.RuntimeName); err != nil {
			return nil, err
		}
	}
	return pins, nil
}

func pinOf(key string, version db.SkillVersion) (manifest.Skill, error) {
	content, err := decodeContent(version)
	return manifest.Skill{
		Key: key, RuntimeName: version.Name, VersionID: version.ID, Bundle: content.Bundle, Repository: content.repository(),
	}, err
}

// runtimeNames detects clashes between the folder names of one agent's skills. It maps each name to the skill's key. Names
// that differ only in case or Unicode normalization clash, since some file systems treat them as equal.
type runtimeNames map[string]string

func (n runtimeNames) add(key, name string) error {
	folded := foldName(name)
	if other, taken := n[folded]; taken {
		return fault.New(fault.Conflict, "the skills %s and %s are both named %s; an agent can have only one of them", other, key, name)
	}
	n[folded] = key
	return nil
}

func foldName(name string) string { return norm.NFD.String(cases.Fold().String(norm.NFD.String(name))) }
