// Package clone holds all that Belay does inside an agent's clone. The agent can plant programs and links there,
// so this code runs only in the sandbox, as a re-execution of the binary: one launch for a step's many git commands.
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

// Argument makes the binary run a step in the current folder, if it is the only one.
const Argument = "--workspace-step"

// Step is one launch's work.
type Step string

// The steps.
const (
	// Create checks the branch out in an empty folder.
	Create Step = "create"
	// Prepare keeps what an interrupted run left, and takes in what has happened to the branch since.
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

// Hooks says what the repository's commit hooks can do to a commit.
type Hooks string

// The choices. Unfinished work is committed without hooks.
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

	// Base is where the branch started, Target the tip of the branch that it is meant for, and Kept its own tip in the mirror.
	Base, Target, Kept string
	// Remote is the branch's tip in the repository, and Published the last such tip that the clone has had.
	Remote, Published string
	// Merged is a tip of the branch whose work the target has. A clone that is there starts again from the target.
	Merged string
	// Refs are the repository's branches and tags, under the names that the clone shows.
	Refs map[string]string
	// Known are commits that the repository has.
	Known []string
	Team  []Member

	Settings   Settings
	Submodules []Submodule

	Author, Agent     git.Identity
	Message, Trailers string
	Hooks             Hooks
	// KeepHistory says that the repository refuses to replace pushed commits.
	AllowLarge, KeepHistory bool

	// Fresh says that the clone has just been made.
	Fresh, SetupFailed bool
}

// Member is a related issue's work, which is put under its branch's name.
type Member struct {
	Branch, Commit string
	Merge          bool
}

// Report is a step's result. It comes from the sandbox, so it is only a claim about the agent's own branch.
type Report struct {
	Error string
	// Head is the branch's tip, and Packed says that objects follow.
	Head   string
	Packed bool
	// Held says that the branch has commits that must not leave the clone. Head is then the mirror's.
	Held     bool
	Problems []string

	// Restarted says that the branch starts from Target now. Behind says that Remote could not be merged in.
	Restarted, Behind bool
	// Unmerged lists the branches of the team that the head does not contain.
	Unmerged []string
	// Paths are what ListLeftBehind found.
	Paths []string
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

// clone is one step at work. Its first failure is kept in err, and makes every later git command do nothing.
type clone struct {
	Request
	ctx    context.Context
	dir    string
	repo   git.Repo
	memory memory
	// hasStray is set if settle found commits off the branch.
	hasStray bool
	report   Report
	err      error
}

// openRepo overrides the settings with which git would run the agent's programs, or overlook its changes.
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
	if c.Step != Inspect {
		c.repair()
	}
	c.loadMemory()
	switch c.Step {
	case Prepare:
		c.prepare()
	case BeforeSetup:
		c.beginSetup()
	case AfterSetup:
		c.finishSetup(c.SetupFailed)
	case Commit:
		c.configure()
		c.settle()
		c.export()
	case ListLeftBehind:
		c.listLeftBehind()
	case Inspect:
		c.inspect()
		return
	default:
		c.fail(fmt.Errorf("unknown step %q; restart Belay, since its program was replaced", c.Step))
	}
	c.saveMemory()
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

// try runs a command whose failure is an answer.
func (c *clone) try(args ...string) bool { return c.err == nil && c.repo.Run(c.ctx, args...) == nil }

func (c *clone) ref() string { return "refs/heads/" + c.Branch }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
