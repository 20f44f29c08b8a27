package clone

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// MaxFileBytes limits the size of one delivered file, and MaxPushBytes the total. Request.AllowLarge lifts both.
const (
	MaxFileBytes = 50 << 20
	MaxPushBytes = 100 << 20
)

// state is how the agent left its clone.
type state struct {
	branch string
	// checkedOut names the branch or commit that HEAD is on. atTip means that HEAD's commit is the tip of the branch.
	checkedOut string
	atTip      bool
	// operation is a git command that has stopped half-way, such as rebase. unresolved lists the paths with conflicts.
	operation  string
	unresolved []string
	// stray names the branches and tags that have work which the branch lacks.
	stray   []string
	stashed bool
	// changes are the paths that differ from HEAD, and those that git status would not report, such as empty folders.
	changes    []change
	allowLarge bool
}

// change is an uncommitted path.
type change struct {
	path string
	// staged means that the index differs from HEAD, and unstaged that the file differs from the index.
	staged, unstaged, deleted bool
	size                      int64
	// filter is the name of a filter that Belay does not run.
	filter string
	flaw   flaw
}

// flaw is the reason why a path cannot be committed correctly, worded for the agent.
type flaw string

const (
	sound           flaw = ""
	nestedRepo      flaw = "is a git repository of its own, so its files are not committed. Delete its .git to deliver them, or remove it"
	editedSubmodule flaw = "is a submodule, and the changes inside it cannot be delivered. Undo them, or make the change outside it"
	unreadable      flaw = "cannot be read. Make it readable, or remove it"
	specialFile     flaw = "is a pipe or a device, which git cannot hold. Remove it"
	emptyFolder     flaw = "is an empty folder, which git cannot hold. Put a file such as .gitkeep in it, or remove it"
	localLink       flaw = "is a link to an absolute path in this run's folders, which will not exist elsewhere. " +
		"Make it relative, or remove it"
)

// plan is the result of decide: what to commit, what to leave out and which problems to report.
type plan struct {
	// returnToBranch moves HEAD to the branch first.
	returnToBranch bool
	// commit is false if the clone must be left as it is.
	commit            bool
	include, leaveOut []change
	problems          []string
}

// decide plans what to commit. If it is unclear whether some work belongs on the branch, the work is left untouched and
// reported as a problem.
func decide(s state) (p plan) {
	uncommitted := slices.ContainsFunc(s.changes, func(c change) bool { return c.staged || c.unstaged })
	switch {
	case len(s.unresolved) > 0:
		p.addProblem("The conflicts in %s are not resolved. Resolve them, `git add` the files and finish the %s, or abort it.",
			list(s.unresolved), cmp.Or(s.operation, "change"))
		return p
	case s.operation != "" && (s.operation != operationMerge || !s.atTip):
		p.addProblem("A %s is half done. Finish it with `git %[1]s --continue`, or undo it with `git %[1]s --abort`.", s.operation)
		return p
	case !s.atTip && uncommitted:
		p.addProblem("There are uncommitted changes on %s, which is not the task's branch. Bring what you want to deliver to %s, and end there.",
			s.checkedOut, s.branch)
	case !s.atTip && len(s.stray) > 0:
		// Leave the clone as it is: the agent may still be working on the branch that is checked out.
	default:
		p.returnToBranch, p.commit = s.checkedOut != s.branch, true
		p.partition(s)
	}
	if len(s.stray) > 0 {
		p.addProblem("There are commits on %s that %s lacks, and only that branch is delivered. "+
			"Switch to it and merge or cherry-pick those that belong to the task, then delete the other branches.", list(s.stray), s.branch)
	}
	if s.stashed {
		p.addProblem("There is work in `git stash list`, which is not delivered. Apply what belongs to the task, and then drop the stash.")
	}
	return p
}

// partition divides the changes into those that can be committed and those that cannot.
func (p *plan) partition(s state) {
	var total int64
	for _, c := range s.changes {
		if c.size <= MaxFileBytes && c.filter == "" && c.flaw == sound {
			total += c.size
		}
	}
	var bulk []string
	for _, c := range s.changes {
		switch {
		case c.flaw != sound:
			p.addProblem("%s %s.", c.path, c.flaw)
		case c.filter != "":
			p.addProblem("%s has git's filter %q, which Belay does not run, so a change to it is held back. Undo the change.", c.path, c.filter)
		case c.size > MaxFileBytes && !s.allowLarge:
			p.addProblem("%s has %d MiB, over the limit of %d MiB. Remove it, ignore it, or track it with Git LFS.",
				c.path, c.size>>20, MaxFileBytes>>20)
		case total > MaxPushBytes && c.size >= 1<<20 && !s.allowLarge:
			bulk = append(bulk, c.path)
		default:
			p.include = append(p.include, c)
			continue
		}
		p.leaveOut = append(p.leaveOut, c)
	}
	if len(bulk) > 0 {
		p.addProblem("The new files have %d MiB, over the limit of %d MiB. Remove or ignore the large ones: %s.",
			total>>20, MaxPushBytes>>20, list(bulk))
	}
}

func (p *plan) addProblem(format string, args ...any) {
	p.problems = append(p.problems, fmt.Sprintf(format, args...))
}

func list(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
