package clone

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/proc"
)

// HookLimit bounds the commit hooks.
const HookLimit = 10 * time.Minute

const hookOutputBytes = 4 << 10

// commitWork reads the clone's state and commits what decide allows. It reports whether the branch is then checked out
// with no uncommitted change to a tracked file.
func (c *clone) commitWork() (clean bool) {
	c.undoHooks()
	c.releaseSetupFiles()
	c.unstageIncluded()
	s := c.readState()
	c.hasStray = len(s.stray) > 0
	p := decide(s)
	c.report.Problems = p.problems
	if !p.commit || c.err != nil {
		return false
	}
	if p.returnToBranch {
		c.git("checkout", "--quiet", "-B", c.Branch, c.tip())
	}
	if c.Step == Prepare && c.saved.HooksRefused {
		return len(s.changes) == 0
	}
	c.saved.HooksRefused = false
	c.addTrailers()
	c.stage(p)
	if s.operation == operationMerge {
		c.commit()
	} else {
		c.commitStaged(len(p.include) > 0)
	}
	if c.saved.HooksRefused {
		return false
	}
	if len(p.include) > 0 {
		c.reportUncommitted(p)
	}
	return len(p.leaveOut) == 0 || c.try("diff", "--quiet", "--ignore-submodules", "HEAD")
}

func (c *clone) stage(p plan) {
	var unstage, remove, add []string
	for _, changed := range p.leaveOut {
		if changed.staged {
			unstage = append(unstage, changed.path)
		}
	}
	for _, changed := range p.include {
		switch {
		case !changed.unstaged:
		case changed.deleted:
			remove = append(remove, changed.path)
		default:
			add = append(add, changed.path)
		}
	}
	if len(unstage) > 0 {
		c.input(git.Join(unstage), "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", "HEAD")
	}
	if len(remove) > 0 {
		c.input(git.Join(remove), "update-index", "--force-remove", "-z", "--stdin")
	}
	if len(add) > 0 {
		c.input(git.Join(add), "update-index", "--add", "--replace", "-z", "--stdin")
	}
}

// commitStaged commits the staged changes, if there are any. When the work is finished, the provisional commits before
// it (those made without hooks) are squashed into the new commit, so that the hooks see all the work and the summary
// becomes its message.
func (c *clone) commitStaged(changed bool) {
	provisional := c.saved.Provisional
	replace := provisional != "" && c.Hooks != HooksOff && provisional == c.tip() && c.mayReplace(provisional)
	if !changed && !replace {
		return
	}
	if replace {
		c.git("update-ref", c.ref(), c.saved.BeforeProvisional, provisional)
	}
	if c.try("diff-index", "--cached", "--quiet", "--ignore-submodules=none", "HEAD") {
		return
	}
	parent := c.tip()
	switch accepted := c.commit(); {
	case c.saved.HooksRefused && replace:
		c.git("update-ref", c.ref(), provisional)
	case accepted:
		c.saved.Provisional = ""
	case !c.saved.HooksRefused:
		if parent != provisional {
			c.saved.BeforeProvisional = parent
		}
		c.saved.Provisional = c.tip()
	}
}

// mayReplace reports whether the provisional commits can be squashed. They cannot if the repository rejects
// force-pushes, or if another of its branches contains any of them.
func (c *clone) mayReplace(provisional string) bool {
	others := append([]string{c.saved.BeforeProvisional}, c.otherBranches()...)
	count := func(excluded []string) string {
		return c.input(git.Revisions([]string{provisional}, excluded), "rev-list", "--count", "--stdin")
	}
	return !c.KeepHistory && count(others) == count(others[:1])
}

// commit commits the index, and reports whether the hooks ran and accepted it. If they fail under HooksDecide, nothing
// is committed.
func (c *clone) commit() (accepted bool) {
	args := []string{"commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--file=-"}
	message := c.Message + "\n\n" + c.Trailers + "\n"
	if c.Hooks != HooksOff {
		output, passed := c.commitWithHooks(message, args)
		if passed {
			return true
		}
		c.report.Problems = append(c.report.Problems,
			"A commit hook refused the work. Mend the cause, and mind that your summary is the commit's message. The hook said:\n"+output)
		c.saved.HooksRefused = c.Hooks == HooksDecide
		if c.saved.HooksRefused {
			return false
		}
	}
	c.input(message, args...)
	return false
}

// commitWithHooks commits as the agent would, so the hooks get its environment.
func (c *clone) commitWithHooks(message string, args []string) (output string, passed bool) {
	c.saved.BeforeHooks = c.git("write-tree")
	c.saveState()
	if c.err != nil {
		return "", true
	}
	ctx, cancel := context.WithTimeout(c.ctx, HookLimit)
	defer cancel()
	tail := &proc.Tail{Limit: hookOutputBytes}
	commit := git.Repo{Dir: c.dir}.WithConfig("core.safecrlf=false").Command(ctx, args...)
	commit.Env = slices.Concat(os.Environ(), c.Author.AsAuthor(), c.Agent.AsCommitter())
	commit.Stdin, commit.Stdout, commit.Stderr = strings.NewReader(message), tail, tail
	before := c.tip()
	_ = commit.Run() // success is detected by the tip having moved
	if passed = c.tip() != before; passed {
		c.saved.BeforeHooks = ""
		return "", true
	}
	if ctx.Err() != nil {
		fmt.Fprintf(tail, "\nIt was stopped after %v.", HookLimit)
	}
	removeLocks()
	c.undoHooks()
	return strings.TrimSpace(tail.String()), false
}

// undoHooks restores the index and files to their state before the commit hooks ran. Hooks that fail or are killed may
// leave files stashed or rewritten.
func (c *clone) undoHooks() {
	tree := c.saved.BeforeHooks
	c.saved.BeforeHooks = ""
	if tree == "" {
		return
	}
	// Restore only the paths in the commit. Other files that differ from the index are work that was left out, and must
	// be kept.
	paths := c.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=d", "--ignore-submodules", "HEAD", tree)
	c.git("read-tree", "--reset", tree)
	c.input(paths, "checkout-index", "--force", "--index", "-z", "--stdin")
}

// reportUncommitted reports files that still differ after the commit although the plan did not leave them out. It is
// the final check that neither git nor a hook has silently dropped work.
func (c *clone) reportUncommitted(p plan) {
	if c.git("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules") == "" {
		return
	}
	var left []string
	changes, _ := c.readChanges()
	for _, changed := range changes {
		if !slices.ContainsFunc(p.leaveOut, func(named change) bool { return named.path == changed.path }) {
			left = append(left, changed.path)
		}
	}
	if len(left) > 0 {
		c.report.Problems = append(c.report.Problems,
			fmt.Sprintf("After the commit, %s still differed from it: git refuses the name, or a hook changed it.", list(left)))
	}
}
