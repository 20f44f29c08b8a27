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

// scanResult holds the skills and problems found in a source, before anything is stored.
type scanResult struct {
	tree *source.Tree
	as   string
	// whole lists the entire tree. It is set only when importing as a repository.
	whole source.Listing

	// skills are the valid skills, sorted by key.
	skills   []*candidate
	warnings []string
	failures []error
}

// skillFolder is a SKILL.md and the listing of the folder that holds it.
type skillFolder struct {
	entry  source.File
	folder source.Listing
}

// scanTree finds and validates the skills that a request selects. It returns an error only if the whole import must fail.
// The errors of single skills are in the result's failures.
func scanTree(ctx context.Context, tree *source.Tree, in ImportRequest) (*scanResult, error) {
	s := &scanResult{tree: tree, as: in.As}
	var err error
	if len(in.Files) > 0 {
		err = s.readMap(ctx, in.Files)
	} else {
		err = s.discover(ctx, in.Paths)
	}
	if err != nil {
		return nil, err
	}
	// A local folder is listed lazily, so the tree's warnings are complete only at this point.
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

func (s *scanResult) discover(ctx context.Context, paths []string) (err error) {
	if s.as == AsRepository {
		if s.whole, err = s.tree.List(ctx, "."); err != nil {
			return err
		}
	}
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var locations []skillFolder
	flaws := slices.Clone(s.whole.Flaws)
	for _, at := range paths {
		found, scope, err := s.findSkillFolders(ctx, at)
		if err != nil {
			return err
		}
		locations, flaws = append(locations, found...), append(flaws, scope.Flaws...)
	}
	s.reportFlaws(flaws, s.readSkillFolders(locations))
	if s.as == AsRepository && len(s.skills) > 0 {
		if err := bundle.Check(inputsOf(s.whole.Files, ".")); err != nil {
			return fault.New(fault.From(err).Code, "the source cannot be stored whole: %w, or import it as package", err)
		}
	}
	return nil
}

// findSkillFolders finds the skills at or below a path, and also returns the listing that it searched. A path that ends in
// SKILL.md selects only that skill.
func (s *scanResult) findSkillFolders(ctx context.Context, asked string) (locations []skillFolder, scope source.Listing, err error) {
	at, err := source.CleanPath(asked)
	if err != nil {
		return nil, scope, err
	}
	at = s.stripTopFolder(ctx, at)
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
			locations = append(locations, skillFolder{entry: file, folder: scope.Under(path.Dir(file.Path))})
		}
	}
	if len(locations) > 0 || slices.ContainsFunc(scope.Flaws, func(flaw source.Flaw) bool { return isEntry(flaw.Path) }) {
		return locations, scope, nil
	}
	if at == "." {
		s.fail("the source has no %s; name a skill's folder, or a tree that holds some", source.EntryName)
	} else {
		s.fail("%s: the source has no %s there; check the path", at, source.EntryName)
	}
	return nil, scope, nil
}

// stripTopFolder removes an archive's single top-level folder from the start of a path, if the rest exists in the tree. The
// tree is opened without that folder, but a user may copy a path from the archive's listing.
func (s *scanResult) stripTopFolder(ctx context.Context, at string) string {
	if top, rest, _ := strings.Cut(at, "/"); s.tree.Unwrapped && top == s.tree.Name {
		if _, err := s.tree.List(ctx, cmp.Or(rest, ".")); err == nil {
			return cmp.Or(rest, ".")
		}
	}
	return at
}

// list lists a folder of the source. A missing folder gives an empty listing, not an error.
func (s *scanResult) list(ctx context.Context, folder string) (source.Listing, error) {
	if s.as == AsRepository {
		return s.whole.Under(folder), nil
	}
	listing, err := s.tree.List(ctx, folder)
	if fault.Is(err, fault.NotFound) {
		err = nil
	}
	return listing, err
}

// readSkillFolders validates each skill, and adds it to s.skills or s.failures. It skips duplicates. It returns the flaws
// that it has already reported as a skill's failure.
func (s *scanResult) readSkillFolders(locations []skillFolder) map[source.Flaw]bool {
	slices.SortFunc(locations, func(a, b skillFolder) int {
		return cmp.Or(slices.Compare(a.rank(), b.rank()), strings.Compare(a.entry.Path, b.entry.Path))
	})
	seen, byKey, reported := map[string]bool{}, map[string]*candidate{}, map[source.Flaw]bool{}
	folders := map[string][]bundle.Input{}
	for _, p := range locations {
		if seen[p.entry.RealPath] {
			continue
		}
		seen[p.entry.RealPath] = true
		c, err := s.readSkillFolder(p)
		switch {
		case err != nil && path.Base(p.entry.Path) != source.EntryName:
			s.warn("%s was not taken for a skill (%v)", p.entry.Path, err)
		case err != nil:
			s.failures = append(s.failures, err)
		case len(p.folder.Flaws) > 0:
			s.failures = append(s.failures, flawsError(p.folder.Flaws))
			reported[p.folder.Flaws[0]] = true
		case byKey[c.key] == nil:
			byKey[c.key] = c
			s.skills = append(s.skills, c)
			folders[c.key] = inputsOf(p.folder.Files, path.Dir(p.entry.Path))
		case sameFiles(folders[c.key], inputsOf(p.folder.Files, path.Dir(p.entry.Path))):
			s.warn("%s is a copy of %s, and was left out", c.entry, byKey[c.key].entry)
		default:
			s.fail("%s: the name %s is also that of %s; import this one by itself, with a key of its own", c.entry, c.key, byKey[c.key].entry)
		}
	}
	return reported
}

// rank decides which copy of a skill is imported; the lowest wins. It prefers a real file to a symlink, then fewer hidden
// folders in the path, then a shallower path.
func (p skillFolder) rank() []int {
	linked := 0
	if p.entry.Path != p.entry.RealPath {
		linked = 1
	}
	return []int{linked, strings.Count("/"+p.entry.Path, "/."), strings.Count(p.entry.Path, "/")}
}

func (s *scanResult) readSkillFolder(p skillFolder) (*candidate, error) {
	dir, name := path.Dir(p.entry.Path), s.tree.Name
	if dir != "." {
		name = path.Base(dir)
	}
	if s.as == AsRepository {
		return readRepositorySkill(p.entry.Input, name)
	}
	return readPackage(p.entry.Input, name, path.Base(p.entry.Path), inputsOf(p.folder.Files, dir))
}

func (s *scanResult) reportFlaws(flaws []source.Flaw, reported map[source.Flaw]bool) {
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

func flawsError(flaws []source.Flaw) error {
	if len(flaws) == 1 {
		return flaws[0]
	}
	return fmt.Errorf("%w (and %d more in the same skill)", flaws[0], len(flaws)-1)
}

func (s *scanResult) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

func (s *scanResult) fail(format string, args ...any) {
	s.failures = append(s.failures, fmt.Errorf(format, args...))
}

func isEntry(at string) bool { return strings.EqualFold(path.Base(at), source.EntryName) }

// inputsOf converts files to bundle inputs whose paths are relative to folder.
func inputsOf(files []source.File, folder string) []bundle.Input {
	inputs := make([]bundle.Input, len(files))
	for i, file := range files {
		inputs[i] = file.Input
		inputs[i].Path = strings.TrimPrefix(file.Path, folder+"/")
	}
	return inputs
}
