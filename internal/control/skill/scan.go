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
	tree   *source.Tree
	origin Origin
	// opened holds the trees that close releases.
	opened []*source.Tree
	// whole lists the entire tree, when importing as a repository. shared is its files, if one bundle can hold them.
	whole  source.Listing
	shared []bundle.Input

	// plugins are those of the tree's marketplace. pluginAt and mentions are caches, by folder and by file.
	plugins  []plugin
	pluginAt map[string]*plugin
	mentions map[string][]mention
	// copies holds each SKILL.md that was left out as a copy of another.
	copies map[string]bool
	// empty is true if the request selected no SKILL.md, good or bad.
	empty bool

	// skills are the valid skills. chooseKeys sorts them by key.
	skills   []*candidate
	warnings []string
	failures []error
}

// skillFolder is a SKILL.md and the listing of the folder that holds it.
type skillFolder struct {
	entry  source.File
	folder source.Listing
	// plugin is the name of the plugin that holds the skill, if any. pluginRoot is that plugin's folder, or the tree's top.
	plugin, pluginRoot string
}

func (p skillFolder) dir() string { return path.Dir(p.entry.Path) }

func (s *scanResult) close() {
	for _, tree := range s.opened {
		_ = tree.Close()
	}
}

// scanTree finds and validates the skills that a request selects. It returns an error only if the whole import must fail.
// The errors of single skills are in the result's failures.
func scanTree(ctx context.Context, tree *source.Tree, origin Origin, in ImportRequest) (*scanResult, error) {
	s := &scanResult{tree: tree, origin: origin, mentions: map[string][]mention{}, copies: map[string]bool{}}
	var err error
	if len(in.Files) > 0 {
		err = s.readMap(ctx, in.Files)
	} else {
		err = s.discover(ctx, in.Paths, in.name)
	}
	if err != nil {
		return nil, err
	}
	// A local folder is listed lazily, so the tree's warnings are complete only at this point.
	s.warnings = slices.Concat(tree.Warnings, s.warnings)
	for _, c := range s.skills {
		c.origin = origin
		if len(in.Files) == 0 {
			c.origin.Path = c.entry
		}
	}
	return s, nil
}

// discover reads the skills at or below paths. If name is not empty, it reads only the skill or the plugin of that name.
func (s *scanResult) discover(ctx context.Context, paths []string, name string) (err error) {
	var unfit error
	if s.origin.As == AsRepository {
		if s.whole, err = s.tree.List(ctx, "."); err != nil {
			return err
		}
		inputs := inputsOf(s.whole.Files, ".")
		if unfit = bundle.Check(inputs); unfit == nil {
			s.shared = inputs
		}
	}
	s.readPlugins(ctx, len(paths) == 0)
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var locations []skillFolder
	var flaws []source.Flaw
	if s.shared != nil {
		flaws = slices.Clone(s.whole.Flaws)
	}
	for _, at := range paths {
		found, scope, err := s.findSkillFolders(ctx, at)
		if err != nil {
			return err
		}
		locations, flaws = append(locations, found...), append(flaws, scope.Flaws...)
	}
	if name != "" {
		if locations = s.named(locations, name); len(locations) == 0 {
			s.empty, s.failures = true, nil
			s.fail("the source has no skill or plugin named %.100q; `belay skill inspect` lists its skills", name)
			return nil
		}
	}
	s.empty = len(locations) == 0 && !slices.ContainsFunc(flaws, func(flaw source.Flaw) bool { return isEntry(flaw.Path) })
	s.readSkillFolders(locations)
	s.reportFlaws(flaws)
	if unfit != nil && len(s.skills) > 0 {
		cause, _, _ := strings.Cut(unfit.Error(), "; ") // its advice is not needed
		s.warn("the repository cannot be stored whole (%s), so each skill has its own folder and the files that it refers to", cause)
	}
	return nil
}

// named returns the skills that have this name, as their own or as their folder's. If none has, it returns those of the
// plugin with this name.
func (s *scanResult) named(locations []skillFolder, name string) []skillFolder {
	skills := slices.DeleteFunc(slices.Clone(locations), func(p skillFolder) bool {
		c, _, err := readEntry(p.entry.Input, s.folderName(p.dir()))
		return s.folderName(p.dir()) != name && (err != nil || !strings.EqualFold(c.name, name))
	})
	if len(skills) > 0 {
		return skills
	}
	folders := s.foldersOfPlugin(name)
	return slices.DeleteFunc(locations, func(p skillFolder) bool {
		return p.plugin != name && !slices.ContainsFunc(folders, func(folder string) bool { return isWithin(p.dir(), folder) })
	})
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
			found := skillFolder{entry: file, folder: scope.Under(path.Dir(file.Path)), pluginRoot: "."}
			if p := s.pluginOf(found.dir()); p != nil {
				found.plugin, found.pluginRoot = p.name, p.root
			}
			locations = append(locations, found)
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
	if s.origin.As == AsRepository {
		return s.whole.Under(folder), nil
	}
	listing, err := s.tree.List(ctx, folder)
	if fault.Is(err, fault.NotFound) {
		err = nil
	}
	return listing, err
}

func (s *scanResult) folderName(folder string) string {
	if folder == "." {
		return s.tree.Name
	}
	return path.Base(folder)
}

func (s *scanResult) reportFlaws(flaws []source.Flaw) {
	reported := map[source.Flaw]bool{}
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
