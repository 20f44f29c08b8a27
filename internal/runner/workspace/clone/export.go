package clone

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
)

// export validates the branch's new commits, whoever made them, and records in the report whether they may be copied to
// the mirror.
func (c *clone) export() {
	tip := c.tip()
	c.report.Head = c.Kept
	if tip != c.Kept {
		if c.hasStray && !c.repo.Contains(c.ctx, tip, c.Kept) {
			c.report.Held = true // earlier work may have been moved off the branch
			return
		}
		if held := c.undeliverable(tip); len(held) > 0 {
			c.report.Held = true
			c.report.Problems = append(c.report.Problems, held...)
			return
		}
		c.report.Head, c.report.Packed = tip, true
	}
	if tip != c.Base && !c.Fresh {
		if !c.repo.Contains(c.ctx, tip, c.Base) && c.repo.Contains(c.ctx, c.Target, c.Base) {
			c.report.Problems = append(c.report.Problems, fmt.Sprintf("The branch no longer has the commit %s that it started from, "+
				"and a merge cannot take commits out of its target. Build on that commit, and undo changes with `git revert`.", git.Short(c.Base)))
		}
		c.reportSuspectChanges(c.repo.ForkPoint(c.ctx, c.Base, c.Target, tip), tip)
	}
}

func (c *clone) writePack(to io.Writer) error {
	revisions := git.Revisions([]string{c.report.Head}, append([]string{c.Kept}, c.Known...))
	return c.repo.Stream(c.ctx, strings.NewReader(revisions), to, "pack-objects", "--quiet", "--revs", "--local", "--stdout")
}

// undeliverable describes the files that must not be pushed. It checks every new commit, because a file is pushed even
// if a later commit removes it.
func (c *clone) undeliverable(tip string) (problems []string) {
	commits := git.Revisions(c.newCommits(tip, c.Kept), nil)
	changes := git.ParseChanges(c.input(commits, "diff-tree", "--stdin", "-r", "-c", "-z", "--root", "--no-commit-id", "--no-renames"))
	var paths, ids, lfsIDs []string
	for _, changed := range changes {
		paths, ids = append(paths, changed.Path), append(ids, changed.ID)
	}
	filters := c.filters(paths)
	for _, changed := range changes {
		if filters[changed.Path] == "lfs" {
			lfsIDs = append(lfsIDs, changed.ID)
		}
	}
	objects, err := c.repo.Objects(c.ctx, ids)
	c.fail(err)
	// The size of a file that was only moved does not count.
	had := c.inMirror(ids)
	pointers, err := c.repo.LFSPointers(c.ctx, lfsIDs)
	c.fail(err)

	found, sizes := map[string]string{}, map[string]int64{}
	for _, changed := range changes {
		filter, size, oid := filters[changed.Path], objects[changed.ID].Size, pointers[changed.ID]
		switch {
		case !c.runsFilter(filter):
			found[changed.Path] = fmt.Sprintf("has git's filter %q, which Belay does not run", filter)
		case had[changed.ID].ID != "" || !strings.HasPrefix(changed.Mode, "100"):
		case filter == "lfs" && oid == "" && size > 0:
			found[changed.Path] = "belongs in Git LFS, but was committed as a plain file"
		case oid != "" && !c.hasLFSObject(oid):
			found[changed.Path] = "is a Git LFS pointer whose object is missing"
		case size > MaxFileBytes && !c.AllowLarge:
			found[changed.Path] = fmt.Sprintf("has %d MiB, over the limit of %d MiB", size>>20, MaxFileBytes>>20)
		default:
			sizes[changed.ID] = size
		}
	}
	const remedy = "The branch is held back until its unpushed commits are rewritten without that."
	for _, path := range slices.Sorted(maps.Keys(found)) {
		problems = append(problems, fmt.Sprintf("A commit changes %s, which %s. %s", path, found[path], remedy))
	}
	var total int64
	for _, size := range sizes {
		total += size
	}
	if total > MaxPushBytes && !c.AllowLarge {
		problems = append(problems, fmt.Sprintf("The commits add %d MiB, over the limit of %d MiB. %s",
			total>>20, MaxPushBytes>>20, remedy))
	}
	return problems
}

func (c *clone) hasLFSObject(oid string) bool {
	return exists(filepath.Join(".git/lfs", git.LFSObjectPath(oid))) || exists(filepath.Join(c.Mirror, "lfs", git.LFSObjectPath(oid)))
}

// reportSuspectChanges checks the branch's overall diff for conflict markers and broken submodule links. They are
// reported as problems but still pushed, so that a person can decide.
func (c *clone) reportSuspectChanges(fork, tip string) {
	changes, err := c.repo.Changes(c.ctx, fork, tip)
	c.fail(err)
	var files []git.Change
	var ids []string
	for _, changed := range changes {
		switch {
		case strings.HasPrefix(changed.Mode, "100"):
			files, ids = append(files, changed), append(ids, changed.ID)
		case changed.Mode != git.ModeSubmodule || c.isPublished(changed.Path, changed.ID):
		case c.Target != "" && c.repo.Resolve(c.ctx, c.Target+":"+changed.Path) == changed.ID:
		case changed.OldMode == git.ModeSubmodule:
			c.report.Problems = append(c.report.Problems, fmt.Sprintf(
				"The submodule %s points to a commit that only this workspace has. Point it back, and make the change outside it.",
				changed.Path))
		default:
			c.report.Problems = append(c.report.Problems, fmt.Sprintf(
				"%s is committed as a link to another repository, without its files. "+
					"To deliver them, delete its .git and run `git rm --cached %[1]s`.",
				changed.Path))
		}
	}
	markers := c.countMarkers(ids)
	var marked []string
	for _, file := range files {
		if markers[file.ID] == 0 {
			continue
		}
		// Some files have markers for a reason, such as a merge tool's tests.
		old := c.repo.Resolve(c.ctx, fork+":"+file.Path)
		if markers[file.ID] > c.countMarkers([]string{old})[old] {
			marked = append(marked, file.Path)
		}
	}
	if len(marked) > 0 {
		c.report.Problems = append(c.report.Problems, fmt.Sprintf("There are conflict markers in %s. Resolve them.", list(marked)))
	}
}

// countMarkers counts the lines of each blob that open or close a conflict.
func (c *clone) countMarkers(ids []string) map[string]int {
	counts := map[string]int{}
	c.fail(c.repo.ReadObjects(c.ctx, ids, func(blob git.Object, content io.Reader) error {
		count := 0
		// The scan ends at a very long line, as in a binary or minified file.
		for lines := bufio.NewScanner(content); lines.Scan(); {
			if start := string(lines.Bytes()[:min(len(lines.Bytes()), 8)]); start == "<<<<<<< " || start == ">>>>>>> " {
				count++
			}
		}
		counts[blob.ID] = count
		return nil
	}))
	return counts
}
