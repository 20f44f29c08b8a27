//go:build integration

package providers

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/gateway"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/all"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/testenv/servertest"
	"github.com/belay/belay/internal/wire"
)

// direct drives a provider without a runner, to test calls that a server cannot be made to send.
type direct struct {
	provider.Run
	t   *testing.T
	llm *scripted.Server
	// written gets each line that Belay writes to the program.
	written chan string

	mu     sync.Mutex
	status string
}

func newDirect(t *testing.T, k kind, script ...scripted.Step) *direct {
	d := &direct{t: t, llm: scripted.Start(t, script...), written: make(chan string, 100)}
	endpoint, err := gateway.Listen((&proc.Loopback{}).Listen,
		gateway.Config{Token: "token", Usage: func(string, wire.Usage) error { return nil }})
	must(t, err)
	t.Cleanup(endpoint.Close)
	path := k.install(t, "")
	env := variables(path, d.llm)
	env[k.keyVariable] = inventedKey
	d.Run = provider.Run{
		Agent:     wire.Agent{Provider: k.provider, Model: k.model, BaseURL: k.baseURL(d.llm), Env: env},
		Workspace: testenv.TempDir(t), Home: testenv.TempDir(t), TempDir: testenv.TempDir(t),
		SkillsDir: testenv.TempDir(t), Transcripts: testenv.TempDir(t),
		Path: path, ToolsURL: endpoint.URL(), Token: "token", Env: env, Sandboxed: true, Instructions: "Tie in first.",
		Launch: d.launch, Alive: func() {}, Reported: func() bool { return false }, SaveThread: func(provider.Thread) {},
		Emit: func(event wire.Event) {
			d.mu.Lock()
			defer d.mu.Unlock()
			if event.Kind == wire.EventStatus {
				d.status += string(event.Text) + "\n"
			}
		},
	}
	if k.provider == "command" {
		d.Agent.Command = []string{k.program, "command-agent"}
		env["GOOGLE_GEMINI_BASE_URL"] = d.llm.URL
	}
	return d
}

func (d *direct) launch(ctx context.Context, c provider.Command) (provider.Process, error) {
	env := []string{"HOME=" + d.Home, "TMPDIR=" + d.TempDir, "BELAY_RUN_TOKEN=" + d.Token, "BELAY_TOOLS_URL=" + d.ToolsURL}
	for name, value := range d.Agent.Env {
		env = append(env, name+"="+value)
	}
	return proc.Start(ctx, proc.Spec{
		Argv: c.Argv, Env: append(env, c.Env...), Dir: d.Workspace, Stdin: io.TeeReader(c.Stdin, d), Stdout: c.Stdout, Stderr: c.Stderr,
	})
}

func (d *direct) Write(p []byte) (int, error) {
	select {
	case d.written <- string(p):
	default:
	}
	return len(p), nil
}

func (d *direct) open() provider.Session {
	d.t.Helper()
	session, err := all.Providers()[d.Agent.Provider](d.t.Context(), &d.Run)
	must(d.t, err)
	d.t.Cleanup(session.Close)
	return session
}

// steerAt starts a turn, and steers it while the gate holds the model's reply.
func (d *direct) steerAt(ctx context.Context, gate *scripted.Gate, session provider.Session) (turn, steer chan error) {
	turn, steer = make(chan error, 1), make(chan error, 1)
	go func() { turn <- session.Turn(ctx, "Rig the anchor.") }()
	<-gate.Reached()
	go func() { steer <- session.(provider.Steerer).Steer(d.t.Context(), "/use THE-LEFT-BOLT") }()
	for line := ""; !strings.Contains(line, "THE-LEFT-BOLT"); {
		line = <-d.written
	}
	return turn, steer
}

func TestASteeredTextReachesTheModelBeforeTheTurnReturns(t *testing.T) {
	t.Parallel()
	for name, held := range map[string]scripted.Step{"amid its work": scripted.Shell("true"), "at its last reply": scripted.Say("Done.")} {
		t.Run(name, func(t *testing.T) {
			each(t, []kind{codex, claude}, func(t *testing.T, k kind) {
				gate := scripted.NewGate()
				d := newDirect(t, k, gate.Hold(held), scripted.Forever(scripted.Say("Noted.")))
				session := d.open()
				turn, steer := d.steerAt(t.Context(), gate, session)
				gate.Release()

				must(t, <-turn)
				requests := d.llm.Requests()
				seen := strings.Contains(requests[len(requests)-1].Text(), "THE-LEFT-BOLT")
				// Codex refuses a steering message that arrives just after the turn has ended.
				if err := <-steer; (err == nil) != seen || !seen && (k.provider != "codex" || name == "amid its work") {
					t.Errorf("Steer = %v, and the model got the text: %v", err, seen)
				}
				if err := session.(provider.Steerer).Steer(t.Context(), "Too late."); !errors.Is(err, provider.ErrNotSteered) {
					t.Errorf("between turns, Steer = %v", err)
				}
			})
		})
	}
}

func TestATextThatACancelledTurnNeverTookIsNotCalledSteered(t *testing.T) {
	each(t, []kind{codex, claude}, func(t *testing.T, k kind) {
		gate := scripted.NewGate()
		d := newDirect(t, k, scripted.Forever(gate.Hold(scripted.Say("Done."))))
		ctx, cancel := context.WithCancel(t.Context())
		turn, steer := d.steerAt(ctx, gate, d.open())
		cancel()
		if turnErr, steerErr := <-turn, <-steer; !errors.Is(turnErr, context.Canceled) || steerErr == nil {
			t.Errorf("Turn = %v and Steer = %v", turnErr, steerErr)
		}
	})
}

func TestAPromptOfAnySizeIsDeliveredWholeOrRefusedPlainly(t *testing.T) {
	each(t, everyKind, func(t *testing.T, k kind) {
		d := newDirect(t, k, scripted.Forever(scripted.Say("Read it.")))
		session := d.open()
		odd := "/help \x00\xff" + strings.Repeat("rope ", 40<<10) + "LAST-WORD"
		must(t, session.Turn(t.Context(), odd))
		wantIn(t, "the request", d.llm.Requests()[0].Text(), "/help", "rope LAST-WORD")

		err := session.Turn(t.Context(), strings.Repeat("rope ", 8<<20/5)+"VERY-LAST-WORD")
		if requests := d.llm.Requests(); err == nil {
			wantIn(t, "the request", requests[len(requests)-1].Text(), "rope VERY-LAST-WORD")
		} else if !errors.Is(err, provider.ErrTooLong) {
			t.Errorf("Turn = %.500v", err)
		}
	})
}

func TestAPreconfiguredAgentUsesTheHostsHomeAndTheRunSaysSo(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		d := newDirect(t, k, scripted.Say("Done."))
		d.Agent.HomeMode, d.HostHome = "preconfigured", d.Home
		own := map[string]string{
			".codex/AGENTS.md": "THE-USERS-OWN", ".claude/CLAUDE.md": "THE-USERS-OWN", ".gemini/GEMINI.md": "THE-USERS-OWN",
			".gemini/settings.json": `{"security":{"auth":{"selectedType":"gemini-api-key"}},"privacy":{"usageStatisticsEnabled":false}}`,
		}
		for name, text := range own {
			servertest.WriteFile(t, filepath.Join(d.Home, name), text)
		}
		session := d.open()
		must(t, session.Turn(t.Context(), "Go."))
		session.Close()

		wantIn(t, "the request", d.llm.Requests()[0].Text(), "THE-USERS-OWN", "Tie in first.")
		wantIn(t, "the status", d.status, "not pinned: the agent is preconfigured")
		for name, want := range own {
			if got, err := os.ReadFile(filepath.Join(d.Home, name)); string(got) != want {
				t.Errorf("%s now holds %q (%v)", name, got, err)
			}
		}
	})
}

func TestWithNoSandboxAtAllTheRunSaysSoAndTheFileToolsStayInside(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux can a program lack its own sandbox")
	}
	each(t, []kind{claude, gemini}, func(t *testing.T, k kind) {
		outside := filepath.Join(testenv.TempDir(t), "outside")
		d := newDirect(t, k, scripted.WriteFile("inside", "x"), scripted.WriteFile(outside, "x"), scripted.Say("Done."))
		d.Sandboxed = false
		session := d.open()
		must(t, session.Turn(t.Context(), "Go."))
		session.Close()

		wantIn(t, "the status", d.status, "not confined", "bwrap")
		_, insideErr := os.Stat(filepath.Join(d.Workspace, "inside"))
		if _, err := os.Stat(outside); err == nil || insideErr != nil {
			t.Errorf("outside the workspace: %v; inside: %v", err, insideErr)
		}
	})
}
