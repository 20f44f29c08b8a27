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

// settle reads the clone's state, decides and acts. It reports whether the branch is checked out, with no change to a tracked file.
func (c *clone) settle() (tidy bool) {
	c.undoHooks()
	c.releaseSetupFiles()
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
	if c.Step == Prepare && c.memory.HooksRefused {
		return len(s.changes) == 0
	}
	c.memory.HooksRefused = false
	c.attribute()
	c.stage(p)
	if s.operation == "merge" {
		c.commit()
	} else {
		c.commitStaged(len(p.take) > 0)
	}
	if c.memory.HooksRefused {
		return false
	}
	if len(p.take) > 0 {
		c.nameUncommitted(p)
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
	for _, changed := range p.take {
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

// commitStaged commits what is staged, if anything is. Finished work takes the place of the provisional commits before it,
// so that the hooks judge all of it and the summary is its message.
func (c *clone) commitStaged(changed bool) {
	provisional := c.memory.Provisional
	replace := provisional != "" && c.Hooks != HooksOff && provisional == c.tip() && c.mayReplace(provisional)
	if !changed && !replace {
		return
	}
	if replace {
		c.git("update-ref", c.ref(), c.memory.BeforeProvisional, provisional)
	}
	if c.try("diff-index", "--cached", "--quiet", "--ignore-submodules=none", "HEAD") {
		return
	}
	parent := c.tip()
	switch accepted := c.commit(); {
	case c.memory.HooksRefused && replace:
		c.git("update-ref", c.ref(), provisional)
	case accepted:
		c.memory.Provisional = ""
	case !c.memory.HooksRefused:
		if parent != provisional {
			c.memory.BeforeProvisional = parent
		}
		c.memory.Provisional = c.tip()
	}
}

// mayReplace is false if the repository would refuse that, or if another of its branches builds on the provisional commits.
func (c *clone) mayReplace(provisional string) bool {
	others := append([]string{c.memory.BeforeProvisional}, c.otherBranches()...)
	count := func(excluded []string) string {
		return c.input(git.Revisions([]string{provisional}, excluded), "rev-list", "--count", "--stdin")
	}
	return !c.KeepHistory && count(others) == count(others[:1])
}

// commit reports whether the hooks have accepted the work.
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
		if c.memory.HooksRefused = c.Hooks == HooksDecide; c.memory.HooksRefused {
			return false
		}
	}
	c.input(message, args...)
	return false
}

// commitWithHooks commits as the agent would, so the hooks get its environment.
func (c *clone) commitWithHooks(message string, args []string) (output string, passed bool) {
	c.memory.BeforeHooks = c.git("write-tree")
	c.saveMemory()
	if c.err != nil {
		return "", true
	}
	ctx, cancel := context.WithTimeout(c.ctx, HookLimit)
	defer cancel()
	said := &proc.Tail{Limit: hookOutputBytes}
	commit := git.Repo{Dir: c.dir}.WithConfig("core.safecrlf=false").Command(ctx, args...)
	commit.Env = slices.Concat(os.Environ(), c.Author.AsAuthor(), c.Agent.AsCommitter())
	commit.Stdin, commit.Stdout, commit.Stderr = strings.NewReader(message), said, said
	before := c.tip()
	_ = commit.Run() // the branch shows whether it worked
	if passed = c.tip() != before; passed {
		c.memory.BeforeHooks = ""
		return "", true
	}
	if ctx.Err() != nil {
		fmt.Fprintf(said, "\nIt was stopped after %v.", HookLimit)
	}
	removeLocks()
	c.undoHooks()
	return strings.TrimSpace(said.String()), false
}

// undoHooks puts back the work as it was before hooks that failed or were killed, since they may stash or rewrite files.
func (c *clone) undoHooks() {
	tree := c.memory.BeforeHooks
	if c.memory.BeforeHooks = ""; tree == "" {
		return
	}
	// Only the commit's own paths: the other files that differ from the index are work that was left out.
	paths := c.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=d", "--ignore-submodules", "HEAD", tree)
	c.git("read-tree", "--reset", tree)
	c.input(paths, "checkout-index", "--force", "--index", "-z", "--stdin")
}

// nameUncommitted is the last word on the rule that nothing is left out in silence, by git or by a hook.
func (c *clone) nameUncommitted(p plan) {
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
