package skill

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

// neededPaths returns the paths that a skill's SKILL.md may mean, each with the line that first names it.
func (s *scanResult) neededPaths(skill skillFolder) map[string]int {
	needed := map[string]int{}
	for _, m := range slices.Backward(s.mentionsIn(skill.entry)) {
		paths, explicit := m.targets(skill.entry.Path, skill)
		for _, at := range paths {
			if explicit || isWithin(at, skill.dir()) {
				needed[at] = m.line
			}
		}
	}
	return needed
}

// checkFlaws fails if the skill's SKILL.md refers to something in its folder that cannot be imported, or to a path below it.
// Any other flaw costs only itself.
func (s *scanResult) checkFlaws(skill skillFolder) error {
	if len(skill.folder.Flaws) == 0 {
		return nil
	}
	lines := map[string]int{}
	for at, line := range s.neededPaths(skill) {
		for ; at != "." && at != "/"; at = path.Dir(at) {
			lines[at] = min(line, cmp.Or(lines[at], line))
		}
	}
	for _, flaw := range skill.folder.Flaws {
		if line, needed := lines[flaw.Path]; needed {
			return fmt.Errorf("%s:%d: the skill needs %w", skill.entry.Path, line, flaw)
		}
	}
	return nil
}

// fit returns the files of a skill's folder, and those of referred, as far as one bundle can hold them. It takes first what
// the SKILL.md names, and fails if that does not fit. Then it takes the folder's other files from the smallest up, and then the
// rest of referred. The warning, which may be empty, says what was left out.
func (s *scanResult) fit(skill skillFolder, referred []source.File) (files []source.File, warning string, err error) {
	all := slices.Concat(skill.folder.Files, referred)
	if bundle.Check(inputsOf(all, ".")) == nil {
		return all, "", nil
	}
	needed := s.neededPaths(skill)
	slices.SortStableFunc(all[:len(skill.folder.Files)], func(a, b source.File) int { return cmp.Compare(a.Size, b.Size) })
	rank := func(file source.File) int {
		switch {
		case file.Path == skill.entry.Path:
			return 0
		case needed[file.Path] > 0:
			return 1
		default:
			return 2
		}
	}
	slices.SortStableFunc(all, func(a, b source.File) int { return rank(a) - rank(b) })
	var layout bundle.Layout
	for _, file := range all {
		switch err := layout.Add(file.Input); {
		case err == nil:
			files = append(files, file)
		case needed[file.Path] > 0:
			return nil, "", fault.New(fault.From(err).Code, "%s:%d: the skill needs %s: %w", skill.entry.Path, needed[file.Path], file.Path, err)
		case warning == "":
			warning = fmt.Sprintf("%s was left out of the skill: %v", file.Path, err)
		}
	}
	if more := len(all) - len(files) - 1; more > 0 {
		warning += fmt.Sprintf(" (and %d more files)", more)
	}
	return files, warning, nil
}
