package pin

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control/diff"
	"github.com/belay/belay/internal/manifest"
)

// Differences is how two contexts differ. A list is empty where they agree.
type Differences struct {
	Prompt       []diff.Change     `json:"prompt" doc:"Belay's standing prompt, and the connections' instructions"`
	Instructions []diff.Change     `json:"instructions"`
	Skills       []SkillDifference `json:"skills"`
	Tools        []diff.Change     `json:"tools" doc:"Each path is a tool's name"`
}

// SkillDifference is a skill that only one of two contexts has, or whose files differ between them.
type SkillDifference struct {
	Key     string        `json:"key"`
	Status  diff.Status   `json:"status" enum:"added,removed,changed"`
	Changes []diff.Change `json:"changes" doc:"Empty unless both have the skill"`
}

// Compare returns the differences between two contexts. It reads only pinned content, so it works after a skill or an agent
// is deleted.
func (s *Service) Compare(ctx context.Context, a, b manifest.Context) (d Differences, err error) {
	d.Prompt = append(diff.Texts("prompt", a.Prompt.Text, b.Prompt.Text),
		diff.Texts("connections", textOf(a.ConnectionInstructions), textOf(b.ConnectionInstructions))...)
	if d.Instructions, err = s.compareFolders(ctx, manifest.Skill{Bundle: a.Instructions.Bundle},
		manifest.Skill{Bundle: b.Instructions.Bundle}); err != nil {
		return d, err
	}
	if d.Skills, err = s.compareSkills(ctx, a.Skills, b.Skills); err != nil {
		return d, err
	}
	d.Tools, err = s.compareTools(ctx, a.Tools.Tools, b.Tools.Tools)
	return d, err
}

func textOf(text *manifest.Text) string {
	if text == nil {
		return ""
	}
	return text.Text + "\n"
}

func (s *Service) compareFolders(ctx context.Context, a, b manifest.Skill) (_ []diff.Change, err error) {
	var files [2][]bundle.File
	for i, folder := range []manifest.Skill{a, b} {
		if files[i], err = s.Skills.PinnedFiles(ctx, folder); err != nil {
			return nil, err
		}
	}
	return diff.Files(ctx, s.Content, files[0], files[1])
}

func (s *Service) compareSkills(ctx context.Context, a, b []manifest.Skill) (_ []SkillDifference, err error) {
	differences := []SkillDifference{}
	for _, p := range pairUp(a, b, func(skill manifest.Skill) string { return skill.Key }) {
		difference := SkillDifference{Key: p.name, Status: p.status(), Changes: []diff.Change{}}
		if p.a != nil && p.b != nil {
			if difference.Changes, err = s.compareFolders(ctx, *p.a, *p.b); err != nil {
				return nil, err
			} else if len(difference.Changes) == 0 {
				continue
			}
		}
		differences = append(differences, difference)
	}
	return differences, nil
}

func (s *Service) compareTools(ctx context.Context, a, b []manifest.ToolPin) ([]diff.Change, error) {
	changes := []diff.Change{}
	for _, p := range pairUp(a, b, func(tool manifest.ToolPin) string { return tool.Name }) {
		if p.a == nil || p.b == nil {
			changes = append(changes, diff.Change{Path: p.name, Status: p.status()})
		} else if *p.a != *p.b {
			var texts [2]bytes.Buffer
			for i, tool := range []*manifest.ToolPin{p.a, p.b} {
				definition, err := s.Content.Read(ctx, tool.DefinitionDigest)
				if err == nil {
					err = json.Indent(&texts[i], append(definition, '\n'), "", "  ")
				}
				if err != nil {
					return nil, err
				}
			}
			changes = append(changes, diff.Texts(p.name, texts[0].String(), texts[1].String())...)
		}
	}
	return changes, nil
}

// pair holds the items with the same name from two lists. a or b is nil if that list has none.
type pair[T any] struct {
	name string
	a, b *T
}

func (p pair[T]) status() diff.Status {
	switch {
	case p.a == nil:
		return diff.Added
	case p.b == nil:
		return diff.Removed
	default:
		return diff.Changed
	}
}

func pairUp[T any](a, b []T, nameOf func(T) string) (pairs []pair[T]) {
	byName := map[string]pair[T]{}
	for i := range a {
		byName[nameOf(a[i])] = pair[T]{a: &a[i]}
	}
	for i := range b {
		byName[nameOf(b[i])] = pair[T]{a: byName[nameOf(b[i])].a, b: &b[i]}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		pairs = append(pairs, pair[T]{name, byName[name].a, byName[name].b})
	}
	return pairs
}
