package skill

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

// survey is all that can be learnt of a source without storing any of it.
type survey struct {
	tree *source.Tree
	as   string
	// whole is the tree's listing, if its skills are views of all of it.
	whole source.Listing

	// skills are the good ones, sorted by key.
	skills   []*candidate
	warnings []string
	failures []error
}

// place is a SKILL.md with the rest of its folder.
type place struct {
	entry  source.File
	folder source.Listing
}

// surveyTree finds the skills that a request names. Its error is for what concerns them all.
func surveyTree(ctx context.Context, tree *source.Tree, in ImportRequest) (*survey, error) {
	s := &survey{tree: tree, as: in.As}
	var err error
	if len(in.Files) > 0 {
		err = s.readMap(ctx, in.Files)
	} else {
		err = s.discover(ctx, in.Paths)
	}
	if err != nil {
		return nil, err
	}
	// A folder is read as it is needed, so its warnings are complete only now.
	s.warnings = slices.Concat(tree.Warnings, s.warnings)
	if in.Key != "" && len(s.skills) > 0 {
		if count := len(s.skills) + len(s.failures); count > 1 {
			return nil, fault.New(fault.Invalid,
				"key is for one skill, but the source has %d; choose one by giving the path of its SKILL.md in paths", count)
		}
		s.skills[0].key = in.Key
	}
	slices.SortFunc(s.skills, func(a, b *candidate) int { return strings.Compare(a.key, b.key) })
	return s, nil
}

func (s *survey) discover(ctx context.Context, paths []string) (err error) {
	if s.as == AsRepository {
		if s.whole, err = s.tree.List(ctx, "."); err != nil {
			return err
		}
	}
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var places []place
	flaws := slices.Clone(s.whole.Flaws)
	for _, at := range paths {
		found, scope, err := s.placesAt(ctx, at)
		if err != nil {
			return err
		}
		places, flaws = append(places, found...), append(flaws, scope.Flaws...)
	}
	s.reportFlaws(flaws, s.readPlaces(places))
	if s.as == AsRepository && len(s.skills) > 0 {
		if err := bundle.Check(inputsOf(s.whole.Files, ".")); err != nil {
			return fault.New(fault.From(err).Code, "the source cannot be stored whole: %w, or import it as package", err)
		}
	}
	return nil
}

// placesAt finds the skills at or below a path. One that ends in SKILL.md means just that skill.
func (s *survey) placesAt(ctx context.Context, asked string) (places []place, scope source.Listing, err error) {
	at, err := source.CleanPath(asked)
	if err != nil {
		return nil, scope, err
	}
	at = s.inTree(ctx, at)
	folder, exact := at, isEntry(at)
	if exact {
		folder = path.Dir(at)
	}
	if scope, err = s.list(ctx, folder); err != nil {
		return nil, scope, err
	}
	for _, file := range scope.Files {
		dependency := slices.Contains(strings.Split(strings.TrimPrefix(file.Path, folder+"/"), "/"), "node_modules")
		if isEntry(file.Path) && !dependency && (!exact || path.Dir(file.Path) == folder) {
			places = append(places, place{entry: file, folder: scope.Under(path.Dir(file.Path))})
		}
	}
	if len(places) > 0 || slices.ContainsFunc(scope.Flaws, func(flaw source.Flaw) bool { return isEntry(flaw.Path) }) {
		return places, scope, nil
	}
	if at == "." {
		s.fail("the source has no %s; name a skill's folder, or a tree that holds some", source.EntryName)
	} else {
		s.fail("%s: the source has no %s there; check the path", at, source.EntryName)
	}
	return nil, scope, nil
}

// inTree takes a path as its archive spells it, with the one top folder, where it can be meant that way.
func (s *survey) inTree(ctx context.Context, at string) string {
	if top, rest, _ := strings.Cut(at, "/"); s.tree.Unwrapped && top == s.tree.Name {
		if _, err := s.tree.List(ctx, cmp.Or(rest, ".")); err == nil {
			return cmp.Or(rest, ".")
		}
	}
	return at
}

// list is empty for a folder that is not there.
func (s *survey) list(ctx context.Context, folder string) (source.Listing, error) {
	if s.as == AsRepository {
		return s.whole.Under(folder), nil
	}
	listing, err := s.tree.List(ctx, folder)
	if fault.Is(err, fault.NotFound) {
		err = nil
	}
	return listing, err
}

// readPlaces returns the flaws that it has reported as some skill's own.
func (s *survey) readPlaces(places []place) map[source.Flaw]bool {
	slices.SortFunc(places, func(a, b place) int {
		return cmp.Or(slices.Compare(a.remoteness(), b.remoteness()), strings.Compare(a.entry.Path, b.entry.Path))
	})
	seen, byKey, reported := map[string]bool{}, map[string]*candidate{}, map[source.Flaw]bool{}
	folders := map[string][]bundle.Input{}
	for _, p := range places {
		if seen[p.entry.RealPath] {
			continue
		}
		seen[p.entry.RealPath] = true
		c, err := s.readPlace(p)
		switch {
		case err != nil && path.Base(p.entry.Path) != source.EntryName:
			s.warn("%s was not taken for a skill (%v)", p.entry.Path, err)
		case err != nil:
			s.failures = append(s.failures, err)
		case len(p.folder.Flaws) > 0:
			s.failures = append(s.failures, flawed(p.folder.Flaws))
			reported[p.folder.Flaws[0]] = true
		case byKey[c.key] == nil:
			byKey[c.key], s.skills = c, append(s.skills, c)
			folders[c.key] = inputsOf(p.folder.Files, path.Dir(p.entry.Path))
		case sameFiles(folders[c.key], inputsOf(p.folder.Files, path.Dir(p.entry.Path))):
			s.warn("%s is a copy of %s, and was left out", c.entry, byKey[c.key].entry)
		default:
			s.fail("%s: the name %s is also that of %s; import this one by itself, with a key of its own", c.entry, c.key, byKey[c.key].entry)
		}
	}
	return reported
}

// remoteness orders the places of one skill: its own before a link's, a plain one before a hidden one, a near one before a deep one.
func (p place) remoteness() []int {
	linked := 0
	if p.entry.Path != p.entry.RealPath {
		linked = 1
	}
	return []int{linked, strings.Count("/"+p.entry.Path, "/."), strings.Count(p.entry.Path, "/")}
}

func (s *survey) readPlace(p place) (*candidate, error) {
	dir, name := path.Dir(p.entry.Path), s.tree.Name
	if dir != "." {
		name = path.Base(dir)
	}
	if s.as == AsRepository {
		return readRepositorySkill(p.entry.Input, name)
	}
	return readPackage(p.entry.Input, name, path.Base(p.entry.Path), inputsOf(p.folder.Files, dir))
}

func (s *survey) reportFlaws(flaws []source.Flaw, reported map[source.Flaw]bool) {
	for _, flaw := range flaws {
		switch {
		case reported[flaw]:
		case path.Base(flaw.Path) == source.EntryName:
			s.failures = append(s.failures, flaw)
		default:
			s.warn("%v", flaw)
		}
		reported[flaw] = true
	}
}

func flawed(flaws []source.Flaw) error {
	if len(flaws) == 1 {
		return flaws[0]
	}
	return fmt.Errorf("%w (and %d more in the same skill)", flaws[0], len(flaws)-1)
}

func (s *survey) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

func (s *survey) fail(format string, args ...any) {
	s.failures = append(s.failures, fmt.Errorf(format, args...))
}

func isEntry(at string) bool { return strings.EqualFold(path.Base(at), source.EntryName) }

// inputsOf gives files their paths from the folder that they lie below.
func inputsOf(files []source.File, folder string) []bundle.Input {
	inputs := make([]bundle.Input, len(files))
	for i, file := range files {
		inputs[i] = file.Input
		inputs[i].Path = strings.TrimPrefix(file.Path, folder+"/")
	}
	return inputs
}
