// Package clone performs all of Belay's operations inside an agent's clone. The agent can plant programs and symlinks
// there, so this code runs only in the sandbox. The runner re-executes its own binary once for each step, and that
// process runs all the step's git commands.
//
// A Request comes on standard input. Standard output carries a Report on one line, and then a pack of the new objects.
package clone

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"syscall"

	"github.com/belay/belay/internal/git"
)

// Argument makes the binary run a step in the current folder, if it is the only argument.
const Argument = "--workspace-step"

// Step is the operation that one re-execution performs.
type Step string

// The steps that the runner can run in a clone.
const (
	// Create checks the branch out in an empty folder, or in one that MakeSpare has filled.
	Create Step = "create"
	// MakeSpare writes a commit's files into an empty folder, to save a later Create the time.
	MakeSpare Step = "make-spare"
	// Prepare commits what an interrupted run left, and merges in commits added to the branch since the last run.
	Prepare Step = "prepare"
	// BeforeSetup and AfterSetup keep the files that a setup makes out of the commits.
	BeforeSetup Step = "before-setup"
	AfterSetup  Step = "after-setup"
	// Commit puts the agent's work on the branch.
	Commit Step = "commit"
	// ListLeftBehind names the ignored files that the agent wrote.
	ListLeftBehind Step = "list-left-behind"
	// Inspect changes nothing, and reports the work that only this clone has.
	Inspect Step = "inspect"
)

// Hooks says whether the repository's commit hooks run, and whether they can block the commit.
type Hooks string

// With HooksOff, used for unfinished work, no hook runs. With HooksDecide, a failing hook blocks the commit. With
// HooksComplain, the failure is reported and the work is committed anyway.
const (
	HooksOff      Hooks = ""
	HooksDecide   Hooks = "decide"
	HooksComplain Hooks = "complain"
)

// Request is all that a step needs to know.
type Request struct {
	Step Step
	// Mirror is the runner's copy of the repository, whose objects the clone borrows.
	Mirror string
	Branch string

	// Base is the commit that the branch started from, Target is the tip of the target branch, and Kept is the branch's
	// tip in the mirror.
	Base, Target, Kept string
	// Remote is the branch's tip in the user's repository. Published is the last such tip that the clone has merged or pushed.
	Remote, Published string
	// Merged is a tip of the branch that is merged into the target. A clone that is still at that tip restarts from Target.
	Merged string
	// Refs are the repository's branches and tags, under the ref names that they get in the clone.
	Refs map[string]string
	// Known are commits that the repository has.
	Known []string
	Team  []Member

	Settings   Settings
	Submodules []Submodule
	// Included are the paths that were copied from the user's checkout, in order. They are never committed.
	Included []string

	Author, Agent     git.Identity
	Message, Trailers string
	Hooks             Hooks
	// AllowLarge lifts MaxFileBytes and MaxPushBytes.
	AllowLarge bool
	// KeepHistory means that the repository rejects force-pushes, so commits must not be replaced.
	KeepHistory bool
	// Sealed means that the clone holds only what its refs reach. No step after Create can read the mirror.
	Sealed bool
	// SpareRules tells Create that the folder holds a spare. It is the Report.Rules of that spare.
	SpareRules string
	// Fresh means that the clone has just been created.
	Fresh bool
	// SetupFailed tells AfterSetup that the setup command failed.
	SetupFailed bool
}

// Member is a related issue's branch, which Prepare creates in the clone. If Merge is set, it is also merged into the
// issue's branch.
type Member struct {
	Branch, Commit string
	Merge          bool
}

// Report is a step's result. It comes from the sandbox and is not trusted, so it can only affect the agent's own branch.
type Report struct {
	Error string
	// Head is the branch's tip. Packed means that a pack follows the report on standard output.
	Head   string
	Packed bool
	// Held means that the branch has commits that must not leave the clone. Head is then the tip that the mirror already has.
	Held     bool
	Problems []string

	// Restarted means that the branch was reset to Target. Behind means that Remote could not be merged in.
	Restarted, Behind bool
	// Unmerged lists the branches in Request.Team that are not merged into the branch.
	Unmerged []string
	// Paths are what ListLeftBehind found.
	Paths []string
	// Files is the number of files that Create checked out.
	Files int
	// Rules is a digest of the settings under which MakeSpare wrote the files. It is empty if the step declined to.
	Rules string
}

func init() {
	if len(os.Args) != 2 || os.Args[1] != Argument {
		return
	}
	status := 0
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	// os.Exit would sleep for a second in a binary built with the race detector.
	syscall.Exit(status)
}

func serve() (err error) {
	c := &clone{ctx: context.Background()}
	if err := json.NewDecoder(os.Stdin).Decode(&c.Request); err != nil {
		return err
	}
	if c.dir, err = os.Getwd(); err != nil {
		return err
	}
	c.repo = openRepo(c.dir).WithEnv(c.Author.AsAuthor()...).WithEnv(c.Agent.AsCommitter()...)
	c.runStep()
	if c.err != nil {
		c.report = Report{Error: c.err.Error()}
	}
	if err := json.NewEncoder(os.Stdout).Encode(c.report); err != nil || !c.report.Packed {
		return err
	}
	return c.writePack(os.Stdout)
}

// clone is the state of a running step. The first error is stored in err, after which the git, input and try methods do
// nothing.
type clone struct {
	Request
	ctx   context.Context
	dir   string
	repo  git.Repo
	saved savedState
	// hasStray is set if commitWork found commits that are not on the branch.
	hasStray bool
	report   Report
	err      error
}

// openRepo returns a Repo for the clone. It overrides the settings that would make git run programs chosen by the
// agent, or miss changes to files.
func openRepo(dir string) git.Repo {
	repo := git.Repo{Dir: dir, Options: []string{"--git-dir=.git", "--work-tree=.", "--literal-pathspecs"}}
	return repo.WithEnv("GIT_CONFIG_GLOBAL="+os.DevNull).WithConfig(
		"core.hooksPath="+os.DevNull, "core.fsmonitor=false", "core.untrackedCache=false", "core.ignoreStat=false", "core.safecrlf=false",
		"commit.gpgSign=false", "merge.verifySignatures=false", "submodule.recurse=false",
	)
}

func (c *clone) runStep() {
	if c.Step == Create {
		c.create()
		return
	}
	if c.Step == MakeSpare {
		c.makeSpare()
		return
	}
	if c.Step != Inspect {
		c.repair()
	}
	if c.report.Held {
		return // a sealed clone has no mirror to be rebuilt from
	}
	c.loadState()
	switch c.Step {
	case Prepare:
		c.prepare()
	case BeforeSetup:
		c.beginSetup()
	case AfterSetup:
		c.finishSetup(c.SetupFailed)
	case Commit:
		c.configure()
		c.commitWork()
		c.export()
	case ListLeftBehind:
		c.listLeftBehind()
	case Inspect:
		c.inspect()
		return
	default:
		c.fail(fmt.Errorf("unknown step %q; restart Belay, since its program was replaced", c.Step))
	}
	c.saveState()
}

func (c *clone) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *clone) git(args ...string) string { return c.input("", args...) }

func (c *clone) input(input string, args ...string) string {
	if c.err != nil {
		return ""
	}
	output, err := c.repo.Input(c.ctx, input, args...)
	c.fail(err)
	return output
}

// try runs a git command and reports whether it succeeded. A failure is not recorded in c.err.
func (c *clone) try(args ...string) bool { return c.err == nil && c.repo.Run(c.ctx, args...) == nil }

func (c *clone) ref() string { return "refs/heads/" + c.Branch }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
