package clone

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/proc"
)

// readChanges lists the paths that differ from HEAD, with the facts that decide whether each can be committed, and the
// paths with unresolved conflicts.
func (c *clone) readChanges() (changes []change, unresolved []string) {
	submodules := c.readIndex()
	changes, unresolved, indexed, err := parseStatus(
		c.git("status", "--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty"),
		func(path string) bool { return isStockLFSHook(path) || c.isIncluded(path) })
	c.fail(err)
	// Drop files that git reports as modified but the agent did not change: those committed in a form that contradicts
	// their attributes (such as CRLF line endings), and those that only the setup changed.
	onDisk := c.hashFiles(slices.Collect(maps.Keys(indexed)))
	changes = slices.DeleteFunc(changes, func(changed change) bool {
		id := onDisk[changed.path]
		return id != "" && (id == indexed[changed.path] || id == c.saved.SetupEdits[changed.path])
	})

	paths := make([]string, len(changes))
	for i := range changes {
		paths[i] = changes[i].path
	}
	filters := c.filters(paths)
	for i := range changes {
		c.examine(&changes[i], filters[changes[i].path], submodules[changes[i].path] != "")
	}
	return append(c.checkSubmodules(changes, submodules), c.unseenByGit(submodules)...), unresolved
}

// parseStatus reads the output of status --porcelain=v2 -z --no-renames, without the untracked paths that skip selects.
// indexed maps each regular file whose only change is unstaged content to its blob in the index.
func parseStatus(status string, skip func(string) bool) (changes []change, unresolved []string, indexed map[string]string, err error) {
	indexed = map[string]string{}
	for _, entry := range git.Split(status) {
		switch entry[0] {
		case 'u':
			f := strings.SplitN(entry, " ", 11)
			if len(f) < 11 {
				return nil, nil, nil, git.ErrUnreadable
			}
			unresolved = append(unresolved, f[10])
		case '?':
			_, path, _ := strings.Cut(strings.TrimSuffix(entry, "/"), " ")
			if path == "" {
				return nil, nil, nil, git.ErrUnreadable
			}
			if !skip(path) {
				changes = append(changes, change{path: path, unstaged: true})
			}
		case '1':
			// The entry's format is: 1 XY submodule mode-in-HEAD mode-in-index mode-on-disk id-in-HEAD id-in-index path
			f := strings.SplitN(entry, " ", 9)
			if len(f) < 9 || len(f[1]) != len("XY") {
				return nil, nil, nil, git.ErrUnreadable
			}
			changes = append(changes, change{
				path: f[8], staged: f[1][0] != '.', unstaged: f[1][1] != '.', deleted: strings.Contains(f[1], "D"),
			})
			if f[1] == ".M" && f[4] == f[5] && strings.HasPrefix(f[4], "100") {
				indexed[f[8]] = f[7]
			}
		}
	}
	return changes, unresolved, indexed, nil
}

var stockLFSHook = regexp.MustCompile(`^#!/bin/sh\ncommand -v git-lfs .*\ngit lfs [a-z-]+ "\$@"\n$`)

// isStockLFSHook reports whether path is one of the hooks that Git LFS installs automatically whenever its filter runs.
// LFS writes them to core.hooksPath, which a setup may have pointed into the working tree.
func isStockLFSHook(path string) bool {
	if !slices.Contains([]string{"pre-push", "post-checkout", "post-commit", "post-merge"}, filepath.Base(path)) {
		return false
	}
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<10 {
		return false
	}
	text, err := os.ReadFile(path)
	return err == nil && stockLFSHook.Match(text)
}

// readIndex returns the submodules' commits by path. It clears the flags that would hide a file's changes from git.
func (c *clone) readIndex() map[string]string {
	submodules, hidden, err := parseIndex(c.git("ls-files", "-z", "--stage", "-v"), exists)
	c.fail(err)
	if len(hidden) > 0 {
		c.input(git.Join(hidden), "update-index", "--no-assume-unchanged", "-z", "--stdin")
		c.input(git.Join(hidden), "update-index", "--no-skip-worktree", "-z", "--stdin")
	}
	return submodules
}

// parseIndex reads the output of ls-files -z --stage -v. hidden lists the paths whose changes git would not report.
func parseIndex(listing string, onDisk func(string) bool) (submodules map[string]string, hidden []string, err error) {
	submodules = map[string]string{}
	for _, entry := range git.Split(listing) {
		// The entry's format is "tag mode id stage", a tab, and the path. The tag is S for skip-worktree, and is in lower
		// case for assume-unchanged.
		head, path, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(head)
		if len(fields) != 4 || path == "" {
			return nil, nil, git.ErrUnreadable
		}
		if fields[1] == git.ModeSubmodule {
			submodules[path] = fields[2]
		}
		// A sparse checkout's missing files are not deleted ones.
		if fields[0] == "h" || strings.EqualFold(fields[0], "S") && onDisk(path) {
			hidden = append(hidden, path)
		}
	}
	return submodules, hidden, nil
}

// hashFiles maps each readable file to the blob id of its raw content, without git's filters. It skips paths with
// quotes or line breaks.
func (c *clone) hashFiles(paths []string) map[string]string {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !canRead(path) || strings.ContainsAny(path, "\"\r\n") })
	ids := map[string]string{}
	if len(paths) > 0 {
		for i, id := range strings.Fields(c.input(strings.Join(paths, "\n")+"\n", "hash-object", "--no-filters", "--stdin-paths")) {
			ids[paths[i]] = id
		}
	}
	return ids
}

func canRead(path string) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	return err == nil && file.Close() == nil
}

// examine sets a change's filter, flaw and size from the file on disk.
func (c *clone) examine(changed *change, filter string, isSubmodule bool) {
	if !c.runsFilter(filter) {
		changed.filter = filter
	}
	info, err := os.Lstat(changed.path)
	switch {
	case err == nil && info.IsDir() && changed.unstaged && !isSubmodule && exists(filepath.Join(changed.path, ".git")):
		// If a nested repository has replaced a file, git reports only that the file was deleted.
		changed.flaw = nestedRepo
	case err != nil || changed.deleted || isSubmodule && info.IsDir():
	case info.IsDir():
		changed.flaw = nestedRepo
	case info.Mode()&fs.ModeSymlink != 0:
		if target, _ := os.Readlink(changed.path); filepath.IsAbs(target) && proc.Within(filepath.Clean(target), c.belayHome()) {
			changed.flaw = localLink
		}
	case !info.Mode().IsRegular():
		changed.flaw = specialFile
	case !canRead(changed.path):
		changed.flaw = unreadable
	case filter == "":
		changed.size = info.Size()
	}
}

func (c *clone) belayHome() string { return filepath.Dir(filepath.Dir(c.Mirror)) }

func (c *clone) runsFilter(name string) bool { return name == "" || name == "lfs" && c.Settings.LFS }

// filters maps paths to their git filter attribute. A filter that Belay does not run applies if it is set in the base,
// the target or the working tree, so the agent cannot remove it by editing .gitattributes.
func (c *clone) filters(paths []string) map[string]string {
	filters := map[string]string{}
	if len(paths) == 0 || c.err != nil {
		return filters
	}
	read := func(repo git.Repo, onlyForeign bool, options ...string) {
		args := slices.Concat([]string{"check-attr", "-z", "--stdin"}, options, []string{"filter"})
		output, err := repo.Input(c.ctx, git.Join(paths), args...)
		c.fail(err)
		for fields := strings.Split(output, "\x00"); len(fields) >= 3; fields = fields[3:] {
			if name := fields[2]; name != "unspecified" && name != "unset" && name != "set" && (!onlyForeign || !c.runsFilter(name)) {
				filters[fields[0]] = name
			}
		}
	}
	read(c.repo, false)
	index := filepath.Join(c.dir, ownFolder, "attributes.index")
	defer os.Remove(index)
	committed := c.repo.WithEnv("GIT_INDEX_FILE=" + index)
	for _, commit := range slices.Compact([]string{c.Base, c.Target}) {
		if commit != "" {
			c.fail(os.MkdirAll(ownFolder, 0o755))
			c.fail(committed.Run(c.ctx, "read-tree", commit))
			read(committed, true, "--cached")
		}
	}
	return filters
}

// unseenByGit finds what git status does not report: pipes and devices, unreadable folders, and new empty folders.
func (c *clone) unseenByGit(submodules map[string]string) (found []change) {
	ignored := map[string]bool{}
	for _, path := range git.Split(c.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")) {
		ignored[strings.TrimSuffix(path, "/")] = true
	}
	var walk func(dir string)
	walk = func(dir string) {
		entries, err := os.ReadDir(dir)
		switch {
		case err != nil:
			found = append(found, change{path: dir, flaw: unreadable})
		case len(entries) == 0 && c.isNewFolder(dir):
			found = append(found, change{path: dir, flaw: emptyFolder})
		}
		for _, entry := range entries {
			switch path := filepath.Join(dir, entry.Name()); {
			case entry.Name() == ".git" || ignored[path] || submodules[path] != "":
			case entry.IsDir() && !exists(filepath.Join(path, ".git")):
				walk(path)
			case entry.Type()&(fs.ModeNamedPipe|fs.ModeDevice) != 0 && !c.try("check-ignore", "--quiet", "--", path):
				found = append(found, change{path: path, flaw: specialFile})
			}
		}
	}
	walk(".")
	return found
}

// isNewFolder reports whether the agent created an empty folder. It is false for a folder whose tracked files were
// deleted, for one that the setup made, and for hidden folders, which tools create.
func (c *clone) isNewFolder(dir string) bool {
	if strings.Contains("/"+dir, "/.") || slices.Contains(c.saved.SetupFolders, dir) {
		return false
	}
	if c.repo.Resolve(c.ctx, c.Base+":"+dir) != "" {
		return false
	}
	return c.git("rev-list", "-n", "1", "--ignore-missing", c.ref(), "^"+c.Base, "--", dir) == ""
}
