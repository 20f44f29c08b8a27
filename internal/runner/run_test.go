package runner_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

func TestRunGoesFromItsTaskToAPushedBranch(t *testing.T) {
	f := newFixture(t)
	start := f.start("cat >task; test -f ready; echo out; echo err >&2")
	start.Project.Setup, start.Project.Check = "echo set up; touch ready", "touch litter; cat task"
	got := f.run(start, wire.Succeeded, "")

	f.equal(got.output("setup")+got.output("stdout")+got.output("stderr")+got.output("check"), "set up\nset up\nout\nerr\nthe task")
	prepared, result, base := got.of(wire.EventPrepared)[0].Prepared, got.result(), f.shell("git -C repo rev-parse main")
	f.equal(prepared.Branch+prepared.BranchBase+prepared.BaseCommit, "belay/ACME-1"+base+base)
	f.equal(string(result.Delivery)+result.HeadCommit, "pushed"+f.shell("git -C repo rev-parse belay/ACME-1"))
	f.equal(fmt.Sprintln(result.Check.Passed, result.Check.Output, result.Check.Commit), "true the task "+result.HeadCommit+"\n")
	for _, phase := range strings.Fields("bundles workspace setup provider commit checkout check deliver total") {
		if result.Timings[phase] <= 0 {
			t.Errorf("no timing for %s", phase)
		}
	}
	f.equal(f.shell("ls .belay/runs"), "")

	f.run(f.start("true"), wire.Succeeded, "")
	f.wantFiles("AGENTS.md task")
}

func TestHubDecidesOnFurtherTurnsAndOnTheCheck(t *testing.T) {
	f := newFixture(t)
	f.intercept = func(m wire.Message) *wire.Message {
		if m.TurnEnd == nil {
			return nil
		}
		return &wire.Message{NextStep: &wire.NextStep{Prompt: map[int]string{1: ", a reminder"}[m.TurnEnd.Turn]}}
	}
	start := f.start("cat")
	start.Project.Check = "false"
	got := f.run(start, wire.Succeeded, "")
	f.equal(got.output("stdout"), "the task, a reminder")
	if got.result().Check != nil {
		t.Error("the check ran unasked")
	}
}

func TestAnOutageAtTheEndOfATurnDoesNotFailTheRun(t *testing.T) {
	f := newFixture(t)
	var asked atomic.Int64
	f.intercept = func(m wire.Message) *wire.Message {
		if m.TurnEnd == nil || asked.Add(1) > 2 {
			return nil
		}
		return &wire.Message{Error: fault.New(fault.Unavailable, "the database is away")}
	}
	f.run(f.start("true"), wire.Succeeded, "")
}

func TestFailingCheckReportsTheEndOfItsOutput(t *testing.T) {
	f := newFixture(t)
	start := f.start("touch work")
	start.Project.Check = `seq 10000; printf 'bad \377 ` + secret + `' >&2; exit 1`
	check := f.run(start, wire.Succeeded, "").result().Check
	if check.Passed || len(check.Output) != 16<<10 || !strings.HasSuffix(check.Output, "10000\nbad \uFFFD [masked]") {
		t.Errorf("passed %v, %d bytes, ending %q", check.Passed, len(check.Output), check.Output[len(check.Output)-30:])
	}
	f.wantFiles("AGENTS.md work")
}

func TestFailedCommandStillDeliversItsWork(t *testing.T) {
	f := newFixture(t)
	f.run(f.start("touch work; exit 3"), wire.Failed, "the command sh failed (exit status 3)")
	f.wantFiles("AGENTS.md work")
}

func TestRunThatCannotStartSaysWhy(t *testing.T) {
	f := newFixture(t)
	for mention, change := range map[string]func(*wire.Start){
		`"no-such-agent" is not on PATH; install it`: func(s *wire.Start) { s.Agent.Command = []string{"no-such-agent"} },
		"has no command":                        func(s *wire.Start) { s.Agent.Command = nil },
		`no provider "other"`:                   func(s *wire.Start) { s.Agent.Provider = "other" },
		"is not a git repository":               func(s *wire.Start) { s.Project.Repository = f.userHome },
		`no entry file "OTHER.md"`:              func(s *wire.Start) { s.Context.Instructions.EntryPath = "OTHER.md" },
		"cannot name a folder":                  func(s *wire.Start) { s.Agent.ID = "../up" },
		"setup failed (exit status 4): no disk": func(s *wire.Start) { s.Project.Setup = "touch litter; echo no; echo disk; exit 4" },
		"lay out the skill lost": func(s *wire.Start) {
			missing := manifest.Bundle{Digest: strings.Repeat("1", 64), ManifestDigest: strings.Repeat("2", 64), FileCount: 1}
			s.Context.Skills = []manifest.Skill{{Key: "lost", RuntimeName: "lost", Bundle: missing}}
		},
	} {
		start := f.start("touch ran")
		change(&start)
		f.run(start, wire.Failed, mention)
	}
	f.run(f.start("touch work"), wire.Succeeded, "")
	f.wantFiles("AGENTS.md work")
	f.equal(f.shell("ls .belay/runs"), "")
}

func TestIssueWithoutAProjectRunsInALastingFolder(t *testing.T) {
	f := newFixture(t)
	for _, want := range []string{"x\n", "x\nx\n"} {
		start := f.start("echo x >>notes; cat notes")
		start.Project = nil
		got := f.run(start, wire.Succeeded, "")
		f.equal(got.output("stdout")+string(got.result().Delivery), want)
	}
}

func TestQuotaRefusalIsMarked(t *testing.T) {
	f := newFixture(t)
	reset := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	result := f.run(f.startWith(func(context.Context, *provider.Run) error {
		return fmt.Errorf("turn: %w", &provider.QuotaError{Message: "no quota\nfor " + secret, ResetAt: reset})
	}), wire.Failed, "no quota for [masked]").result()
	if result.Quota == nil || !result.Quota.ResetAt.Equal(reset) || result.ProviderVersion != "1.2.3" {
		t.Errorf("got %+v", result)
	}
}

func TestProviderGetsThePinnedAndTheRepositorysInstructions(t *testing.T) {
	f := newFixture(t)
	start := f.startWith(func(_ context.Context, run *provider.Run) error {
		run.Emit(wire.Event{Kind: wire.EventMessage, Text: []byte(run.InstructionsFor(false))})
		return nil
	})
	files := f.bundle(bundle.Text("AGENTS.md", "Agent rules\n"), bundle.Text("style.md", ""))
	start.Context.Instructions.Bundle = files
	start.Agent.Network = "open" // any other adds a paragraph
	dir := f.home + "/bundles/" + files.Digest
	f.equal(string(f.run(start, wire.Succeeded, "").of(wire.EventMessage)[0].Text), "Standing prompt\n\nAgent rules\n\n"+
		"Your instructions are the file "+dir+"/AGENTS.md. The other files that they refer to are in "+dir+", read-only.\n\n"+
		"# The repository's own instructions\n\nRepository rules")
}

func TestSkillsAreLaidOutUnderTheirRuntimeNames(t *testing.T) {
	f := newFixture(t)
	start := f.start(`cat "$BELAY_INSTRUCTIONS"; cd "$BELAY_SKILLS_DIR"; ls
		test -L plain; test ! -L wrapped; test ! -L wrapped/SKILL.md; test -L wrapped/.repository
		cat plain/SKILL.md wrapped/SKILL.md wrapped/agents/openai.yaml twin/.repository/other/notes.md`)
	tree := f.bundle(bundle.Text("other/notes.md", "notes"))
	wrapper := f.bundle(bundle.Text("SKILL.md", "wrapper "), bundle.Text("agents/openai.yaml", "yaml "))
	start.Context.Skills = []manifest.Skill{
		{Key: "a", RuntimeName: "plain", Bundle: f.bundle(bundle.Text("SKILL.md", "plain "))},
		{Key: "b", RuntimeName: "wrapped", Bundle: wrapper, Repository: &tree},
		{Key: "c", RuntimeName: "twin", Bundle: wrapper, Repository: &tree},
	}
	f.equal(f.run(start, wire.Succeeded, "").output("stdout"), "Agent rules\nplain\ntwin\nwrapped\nplain wrapper yaml notes")
	f.equal(f.shell("ls .belay/runs"), "")
}

func TestProviderIsToldToOpenTheProjectsCache(t *testing.T) {
	f := newFixture(t)
	start := f.startWith(func(_ context.Context, run *provider.Run) error {
		run.Emit(wire.Event{Kind: wire.EventMessage, Text: []byte(strings.Join(run.Agent.SandboxWrite, " "))})
		return nil
	})
	start.Agent.SandboxWrite = []string{f.repo}
	f.sandbox.MaxABI = -1
	f.equal(string(f.run(start, wire.Succeeded, "").of(wire.EventMessage)[0].Text), f.repo+" "+f.home+"/homes/issue-1/cache/files")
}
