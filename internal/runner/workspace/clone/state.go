package clone

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
)

// operationMerge is the only unfinished operation that Belay completes itself, by committing it.
const operationMerge = "merge"

// operationMarks maps the files that exist in .git during an unfinished operation to the operation's name. The first
// match wins.
var operationMarks = [][2]string{
	{"rebase-apply/applying", "am"},
	{"rebase-apply", "rebase"},
	{"rebase-merge", "rebase"},
	{"MERGE_HEAD", operationMerge},
	{"REVERT_HEAD", "revert"},
	{"CHERRY_PICK_HEAD", "cherry-pick"},
	{"sequencer", "cherry-pick"},
}

func (c *clone) readState() state {
	s := state{branch: c.Branch, allowLarge: c.AllowLarge}
	for _, mark := range operationMarks {
		if exists(".git/" + mark[0]) {
			s.operation = cmp.Or(s.operation, mark[1])
		}
	}
	refs, err := c.repo.Refs(c.ctx, "refs/heads/", "refs/tags/", "refs/stash")
	c.fail(err)
	tip := cmp.Or(refs[c.ref()], c.Kept)
	s.stashed = refs["refs/stash"] != ""
	delete(refs, "refs/stash")

	current, _ := c.repo.Output(c.ctx, "symbolic-ref", "--quiet", "HEAD") // fails if HEAD is detached
	head := refs[current]
	s.checkedOut = strings.TrimPrefix(current, "refs/heads/")
	detached := c.leftCommits()
	if current == "" {
		head = c.repo.Commit(c.ctx, "HEAD")
		s.checkedOut = "the commit " + git.Short(head)
		detached = append(detached, head)
	}
	s.atTip = head == tip
	s.stray = append(c.strayRefs(refs, tip), c.rescue(detached, refs, tip)...)
	s.changes, s.unresolved = c.readChanges()
	return s
}

// rescue creates a branch for each detached commit that has work missing from the branch, so that the work is
// kept until the agent merges or deletes that branch.
func (c *clone) rescue(detached []string, refs map[string]string, tip string) (branches []string) {
	for _, commit := range detached {
		named := slices.Contains(c.saved.Rescued, commit) || slices.Contains(slices.Collect(maps.Values(refs)), commit)
		branch := "detached-" + git.Short(commit)
		if named || len(c.strayRefs(map[string]string{branch: commit}, tip)) == 0 {
			continue
		}
		if c.Step != Inspect {
			c.git("update-ref", "refs/heads/"+branch, commit)
		}
		c.saved.Rescued = append(c.saved.Rescued, commit)
		branches = append(branches, branch)
	}
	return branches
}

var leftDetachedHead = regexp.MustCompile(`(?m)^([0-9a-f]+) .*\tcheckout: moving from [0-9a-f]{40,64} to `)

// leftCommits lists the detached commits that the agent has switched away from in this run.
func (c *clone) leftCommits() []string {
	reflog, _ := os.ReadFile(".git/logs/HEAD") // the agent may have removed it
	return leftIn(reflog, c.saved.ReflogSize)
}

// leftIn lists the detached commits that HEAD left, according to its reflog from the offset on.
func leftIn(reflog []byte, offset int) (commits []string) {
	for _, match := range leftDetachedHead.FindAllSubmatch(reflog[min(max(offset, 0), len(reflog)):], -1) {
		commits = append(commits, string(match[1]))
	}
	return commits
}

// strayRefs returns the refs that have commits missing from the branch. Commits that were cherry-picked onto
// the branch, or that come from the repository's other branches, do not count.
func (c *clone) strayRefs(refs map[string]string, tip string) (stray []string) {
	refs = maps.Clone(refs)
	maps.DeleteFunc(refs, func(name, id string) bool { return id == tip || id == c.Refs[name] || !git.IsID(id) })
	inMirror := c.inMirror(slices.Collect(maps.Values(refs)))
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		commit := c.repo.Commit(c.ctx, refs[name])
		// A commit that the mirror has is not the agent's stray work, unless it was on the branch earlier.
		if commit == "" || inMirror[refs[name]].ID != "" && !c.repo.Contains(c.ctx, c.Kept, commit) {
			continue
		}
		revisions := git.Revisions([]string{tip + "..." + commit}, append(c.otherBranches(), c.Base, "MERGE_HEAD"))
		if c.input(revisions, "rev-list", "--right-only", "--cherry-pick", "--no-merges", "--ignore-missing", "--stdin") != "" {
			stray = append(stray, strings.TrimPrefix(name, "refs/heads/"))
		}
	}
	return stray
}

// otherBranches lists the tips of the repository's branches and tags, except the issue's own branch.
func (c *clone) otherBranches() (tips []string) {
	for name, id := range c.Refs {
		if name != "refs/remotes/origin/"+c.Branch {
			tips = append(tips, id)
		}
	}
	return tips
}

// inspect reports as problems all the work that would be lost with the clone.
func (c *clone) inspect() {
	if !exists(".git/HEAD") {
		c.report.Problems = []string{"its .git is damaged"}
		return
	}
	s, tip := c.readState(), c.tip()
	saved := c.inMirror([]string{tip})
	var paths []string
	for _, changed := range s.changes {
		if changed.flaw != emptyFolder {
			paths = append(paths, changed.path)
		}
	}
	if len(saved) == 0 {
		s.stray = append(s.stray, c.Branch)
	}
	if paths = append(paths, s.unresolved...); len(paths) > 0 {
		c.report.Problems = append(c.report.Problems, "the changes to "+list(paths))
	}
	if len(s.stray) > 0 {
		c.report.Problems = append(c.report.Problems, "commits on "+list(s.stray))
	}
	if s.stashed {
		c.report.Problems = append(c.report.Problems, "a stash")
	}
}
