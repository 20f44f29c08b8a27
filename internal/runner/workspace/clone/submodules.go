package clone

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
)

// checkedOutRef, in a submodule, is the commit that Belay last checked out there.
const checkedOutRef = "refs/belay/checked-out"

// Submodule is a submodule that the runner has fetched. In a list, each comes after its parent.
type Submodule struct {
	// Parent is the path of the enclosing submodule, or empty at the top level. Path is relative to Parent.
	Parent, Path string
	Name         string
	Mirror       string
}

func (s Submodule) dir() string { return filepath.Join(s.Parent, s.Path) }

// submoduleConfig registers a repository's submodules, so that `git submodule update` needs no network.
func (c *clone) submoduleConfig(parent string) (config string) {
	for _, module := range c.Submodules {
		if module.Parent == parent {
			name := `submodule "` + configEscapes.Replace(module.Name) + `"`
			config += section(name, map[string]string{"url": module.Mirror, "active": "true"})
		}
	}
	return config
}

// updateSubmodules checks out each submodule at the commit that its parent's index records, unless the agent has moved it.
func (c *clone) updateSubmodules() {
	for _, module := range c.Submodules {
		dir, parent := filepath.Join(c.dir, module.dir()), openRepo(filepath.Join(c.dir, module.Parent))
		entry, _ := parent.Output(c.ctx, "ls-files", "--stage", "--", module.Path) // its parent may not be checked out
		fields := strings.Fields(entry)
		if c.err != nil || len(fields) < 2 || fields[0] != git.ModeSubmodule || !c.mirrorHas(module, fields[1]) {
			continue
		}
		recorded, repo := fields[1], openRepo(dir)
		if entries, _ := os.ReadDir(dir); len(entries) == 0 {
			c.fail(os.MkdirAll(dir, 0o755))
			c.fail(initRepository(c, dir, module.Mirror, recorded, "main"))
			c.fail(includeConfig(dir, c.lfsConfig()+c.submoduleConfig(module.dir())))
		}
		if head := repo.Commit(c.ctx, "HEAD"); head == recorded || head != repo.Commit(c.ctx, checkedOutRef) {
			continue
		}
		// This fails if it would overwrite the agent's edits, which checkSubmodules reports.
		if repo.Run(c.ctx, "checkout", "--quiet", "--detach", recorded) == nil {
			c.fail(repo.Run(c.ctx, "update-ref", checkedOutRef, recorded))
		}
	}
}

func (c *clone) mirrorHas(module Submodule, commit string) bool {
	return git.Bare(module.Mirror).Commit(c.ctx, commit) != ""
}

// isPublished reports whether a commit of the submodule at path is in its mirror, which means that others can fetch it too.
func (c *clone) isPublished(path, commit string) bool {
	return slices.ContainsFunc(c.Submodules, func(module Submodule) bool { return module.dir() == path && c.mirrorHas(module, commit) })
}

// checkSubmodules marks the submodules that were edited as flawed. Pointing a submodule at another of its published
// commits is an ordinary change.
func (c *clone) checkSubmodules(changes []change, recorded map[string]string) []change {
	for _, path := range slices.Sorted(maps.Keys(recorded)) {
		entries, err := os.ReadDir(path)
		if err != nil || len(entries) == 0 {
			continue
		}
		at := slices.IndexFunc(changes, func(changed change) bool { return changed.path == path })
		changed := change{path: path}
		if at >= 0 {
			changed = changes[at]
			changes = slices.Delete(changes, at, at+1)
		}
		repo := openRepo(filepath.Join(c.dir, path))
		head := repo.Commit(c.ctx, "HEAD")
		edits, err := repo.Output(c.ctx, "-c", "core.excludesFile="+filepath.Join(c.dir, ownFolder, "exclude"),
			"status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
		switch {
		case changed.staged && !c.isPublished(path, recorded[path]) && !c.isSubmodule(path):
			changed.flaw = nestedRepo
		case err != nil || edits != "":
			changed.flaw = editedSubmodule
		case head == repo.Commit(c.ctx, checkedOutRef):
			// The agent has not moved the submodule. Any difference is from a merge that changed the recorded commit,
			// which is not checked out yet.
			changed.unstaged = false
		case (head != recorded[path] || changed.staged) && !c.isPublished(path, head):
			changed.flaw = editedSubmodule
		}
		if changed.staged || changed.unstaged || changed.flaw != sound {
			changes = append(changes, changed)
		}
	}
	return changes
}

func (c *clone) isSubmodule(path string) bool {
	return slices.ContainsFunc(c.Submodules, func(module Submodule) bool { return module.dir() == path })
}
