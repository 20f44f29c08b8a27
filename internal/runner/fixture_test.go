package runner_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/command"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

const (
	secret = "sk-very-secret"
	token  = "run-token-value"
)

// fixture is a user's home that holds a repository and BELAY_HOME, with a runner and a hub.
type fixture struct {
	*testing.T
	hub
	userHome, home, repo string
	content              *blob.Content
	providers            map[enum.Provider]provider.Open
	replyPatience        time.Duration
	sweepEvery           time.Duration
	runs, spareFrom      int
	sandbox              runner.SandboxPolicy

	link wire.Link
	// shutDown ends the runner's context, and finished waits for its Run.
	shutDown context.CancelFunc
	finished func() error
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	userHome := testenv.TempDir(t)
	t.Setenv("HOME", userHome)
	f := &fixture{
		T: t, userHome: userHome, home: filepath.Join(userHome, ".belay"), repo: filepath.Join(userHome, "repo"),
		providers: map[enum.Provider]provider.Open{"command": command.Open}, replyPatience: time.Minute,
	}
	f.leaseSeconds = 600
	f.shell(`git config --global user.name Pat; git config --global user.email pat@example.com
		git init -q -b main repo; cd repo; echo "Repository rules" >AGENTS.md; git add .; git commit -qm first`)
	disk, err := blob.NewDisk(filepath.Join(f.home, "blobs"))
	f.check(err)
	f.content = blob.NewContent(disk)
	return f
}

// connect starts the runner, unless it is already running.
func (f *fixture) connect() {
	f.Helper()
	if f.finished != nil {
		return
	}
	cache, err := bundle.NewCache(filepath.Join(f.home, "bundles"), f.content)
	f.check(err)
	r, err := runner.New(runner.Config{
		Home: f.home, Host: wire.Host{HostID: "host"}, Sandbox: f.sandbox, MaxRuns: 2, Bundles: cache, Providers: f.providers,
		SpareFrom: f.spareFrom, SweepEvery: f.sweepEvery,
	})
	f.check(err)
	r.SetReplyPatience(f.replyPatience)
	var theirs wire.Link
	f.link, theirs = wire.Pipe()
	f.serve(f.T, f.link)
	ctx, cancel := context.WithCancel(context.Background())
	done, links := make(chan error, 1), make(chan wire.Link, 1)
	links <- theirs
	go func() {
		done <- r.Run(ctx, func(context.Context) (wire.Link, error) {
			select {
			case link := <-links:
				return link, nil
			default:
				return nil, fault.New(fault.Unauthorized, "revoked")
			}
		})
	}()
	f.shutDown, f.finished = cancel, sync.OnceValue(func() error { return <-done })
	f.Cleanup(func() { cancel(); _ = f.finished() })
}

// start describes a run in which a command agent runs script.
func (f *fixture) start(script string) wire.Start {
	f.runs++
	return wire.Start{
		Lease: wire.Lease{RunID: fmt.Sprint("run-", f.runs), Fence: 1}, Token: token, ServerURL: "http://server.invalid",
		Issue:   wire.Issue{ID: "issue-1", Identifier: "ACME-1", Title: "Work"},
		Agent:   wire.Agent{ID: "agent-1", Name: "Ada", Provider: "command", Command: []string{"sh", "-ec", script}},
		Project: &wire.Project{ID: "project-1", Repository: f.repo},
		Context: manifest.Context{
			Prompt:          manifest.Prompt{Text: "Standing prompt"},
			Instructions:    manifest.Instructions{EntryPath: "AGENTS.md", Bundle: f.bundle(bundle.Text("AGENTS.md", "Agent rules\n"))},
			AggregateDigest: "digest-1",
		},
		Task: "the task", Secrets: []string{secret},
	}
}

func (f *fixture) bundle(files ...bundle.Input) manifest.Bundle {
	f.Helper()
	ref, err := bundle.Save(f.Context(), f.content, files)
	f.check(err)
	return ref
}

func (f *fixture) send(m wire.Message) {
	f.Helper()
	f.connect()
	f.check(f.peer.Send(f.Context(), m))
}

// begin starts a run and returns the first line of its output.
func (f *fixture) begin(start wire.Start) string {
	f.Helper()
	f.send(wire.Message{Start: &start})
	got := f.awaitEvents(start.RunID, func(e events) bool { return strings.Contains(e.output("stdout"), "\n") })
	line, _, whole := strings.Cut(got.output("stdout"), "\n")
	if !whole {
		f.Fatalf("the run ended early: %+v", got.result())
	}
	return line
}

func (f *fixture) end(start wire.Start, ending wire.Ending, mention string) events {
	f.Helper()
	got := f.awaitEvents(start.RunID, func(events) bool { return false })
	if result := got.result(); result.Ending != ending || !strings.Contains(result.Reason, mention) {
		f.Fatalf("got %+v, want %s mentioning %q\n%s%s", result, ending, mention, got.output("stdout"), got.output("stderr"))
	}
	return got
}

func (f *fixture) run(start wire.Start, ending wire.Ending, mention string) events {
	f.Helper()
	f.send(wire.Message{Start: &start})
	return f.end(start, ending, mention)
}

// session is a provider made of one function.
type session func(ctx context.Context, prompt string) error

func (s session) Turn(ctx context.Context, prompt string) error { return s(ctx, prompt) }
func (session) Version() string                                 { return "1.2.3" }
func (session) Close()                                          {}

// startWith describes a run whose provider's turn is the given function.
func (f *fixture) startWith(turn func(ctx context.Context, run *provider.Run) error) wire.Start {
	start := f.start("")
	start.Agent.Provider = "test"
	f.providers["test"] = func(_ context.Context, run *provider.Run) (provider.Session, error) {
		return session(func(ctx context.Context, _ string) error { return turn(ctx, run) }), nil
	}
	return start
}

// shell runs a script in the user's home.
func (f *fixture) shell(script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.userHome
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (f *fixture) wantFiles(names string) {
	f.Helper()
	f.equal(f.shell("echo $(git -C repo ls-tree --name-only belay/ACME-1)"), names)
}

func (f *fixture) putOnPath(folders ...string) {
	for _, folder := range folders {
		f.Setenv("PATH", filepath.Join(f.userHome, folder)+":"+os.Getenv("PATH"))
	}
}

func (f *fixture) equal(got, want any) {
	f.Helper()
	if got != want {
		f.Errorf("got %q, want %q", got, want)
	}
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}
