package codex

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/proc"
)

// offerSkills shows Codex the pinned skills, and returns the settings that turn off the others
// that it found and may not load. Codex has no switch to stop it from looking.
func (s *session) offerSkills(ctx context.Context) ([]skillSetting, error) {
	pinned, err := pinnedSkills(s.run.SkillsDir)
	if err != nil {
		return nil, fmt.Errorf("list the run's skills: %w", err)
	}
	if len(pinned) > 0 {
		if err := s.conn.Call(ctx, "skills/extraRoots/set", skillRootsParams{ExtraRoots: []string{s.run.SkillsDir}}, nil); err != nil {
			return nil, err
		}
	}
	var found skillsListResult
	if err := s.conn.Call(ctx, "skills/list", skillsListParams{Cwds: []string{s.run.StartDir()}, ForceReload: true}, &found); err != nil {
		return nil, err
	}

	var foreign []skillSetting
	unloaded := maps.Clone(pinned)
	causes := map[string]string{}
	for _, entry := range found.Data {
		for _, skill := range entry.Skills {
			path := resolve(skill.Path)
			delete(unloaded, path)
			if pinned[path] == "" && (!skill.Enabled || !s.isHostSkill(skill) && !s.isLoadedSkill(skill, pinned)) {
				foreign = append(foreign, skillSetting{Path: skill.Path, Enabled: false})
			}
		}
		for _, failure := range entry.Errors {
			causes[resolve(failure.Path)] = " (" + proc.OneLine(failure.Message) + ")"
			if path := s.run.InWorkspace(failure.Path); path != failure.Path && s.run.LoadsRepository() {
				s.run.Error("Codex cannot load the repository's " + path + ": " + proc.OneLine(failure.Message))
			}
		}
	}
	// Fail if a pinned skill did not load. Codex would silently continue without it.
	if paths := slices.Sorted(maps.Keys(unloaded)); len(paths) > 0 {
		return nil, fmt.Errorf("the skill %s does not load in Codex%s: fix its SKILL.md and import it again",
			unloaded[paths[0]], causes[paths[0]])
	}
	return foreign, nil
}

// isLoadedSkill reports whether a skill is the repository's or comes with Codex, and the run loads those. A pinned skill
// replaces one of its name.
func (s *session) isLoadedSkill(skill skillInfo, pinned map[string]string) bool {
	return s.run.LoadsRepository() && (skill.Scope == "repo" || skill.Scope == "system") &&
		!slices.Contains(slices.Collect(maps.Values(pinned)), skill.Name)
}

// isHostSkill reports whether a skill comes from the host's own Codex setup, which a preconfigured agent should keep.
func (s *session) isHostSkill(skill skillInfo) bool {
	if !s.home.isHostHome || skill.Scope == "repo" {
		return false
	}
	home := resolve(s.run.Home)
	return home == resolve(s.run.HostHome) || !strings.HasPrefix(resolve(skill.Path), home+string(filepath.Separator))
}

// pinnedSkills maps the resolved path of each pinned SKILL.md to the skill's runtime name.
func pinnedSkills(dir string) (map[string]string, error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	pinned := make(map[string]string, len(entries))
	for _, entry := range entries {
		pinned[resolve(filepath.Join(dir, entry.Name(), "SKILL.md"))] = entry.Name()
	}
	return pinned, nil
}

func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
