package codex_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/egress"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/wire"
)

const inventedKey = "sk-invented-for-tests"

var _ provider.Open = codex.Open

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// harness stands in for the runner.
type harness struct {
	*provider.Run
	t     *testing.T
	root  string
	model *scripted.Server

	launched provider.Command
	signs    atomic.Int64
	mu       sync.Mutex
	events   []wire.Event
}

// withCodex prepares a run of the real Codex against a script.
func withCodex(t *testing.T, script ...scripted.Step) *harness {
	t.Helper()
	return withProgram(t, []string{testenv.Codex(t)}, script...)
}

func withProgram(t *testing.T, argv []string, script ...scripted.Step) *harness {
	t.Helper()
	h := &harness{t: t, root: testenv.TempDir(t), model: scripted.Start(t, script...)}
	h.Run = &provider.Run{
		Agent: wire.Agent{
			Command: argv, Model: "scripted", BaseURL: h.model.BaseURL(), Auth: "api_key", HomeMode: "isolated", NoRepositoryConfig: true,
			Env: map[string]string{codex.KeyVariable: inventedKey},
		},
		Workspace:    h.folder(`work "space.d`), // a path that is not safe in TOML as it stands
		Home:         h.folder("home"),
		HostHome:     h.folder("host"),
		SkillsDir:    h.folder("skills"),
		LoginDir:     h.folder("login"),
		Transcripts:  h.folder("transcripts"),
		SaveThread:   func(provider.Thread) {},
		Sandboxed:    true,
		Instructions: "Tie in before you climb.",
		Tools:        []manifest.ToolDefinition{tool("echo"), tool("refuse")},
		Launch:       h.launch,
		Listen:       (&proc.Loopback{}).Listen,
		Outbound:     h,
		CallTool: func(_ context.Context, callID, name string, arguments []byte) provider.ToolAnswer {
			text := fmt.Sprintf(`{"operationId":%q,"callId":%q,"result":%s}`, name, callID, arguments)
			return provider.ToolAnswer{Text: text, OK: name != "refuse"}
		},
		Emit: func(event wire.Event) {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.events = append(h.events, event)
		},
		Alive: func() { h.signs.Add(1) },
	}
	return h
}

// RoundTrip uses the agent's env as it is when the request is made, which a test may have changed.
func (h *harness) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Close = true
	return egress.NewOutbound(h.Agent.Env).RoundTrip(request)
}

func tool(name string) manifest.ToolDefinition {
	return manifest.ToolDefinition{Name: name, Description: "A test's tool.", InputSchema: json.RawMessage(`{"type":"object"}`)}
}

// eachWireForm runs test with a model that calls functions, and with the default one that writes code.
func eachWireForm(t *testing.T, test func(t *testing.T, model string)) {
	t.Run("function calls", func(t *testing.T) { test(t, "scripted") })
	t.Run("code mode", func(t *testing.T) { test(t, "") })
}

func (h *harness) open() provider.Session {
	h.t.Helper()
	session, err := codex.Open(h.t.Context(), h.Run)
	if err != nil {
		h.t.Fatalf("Open: %v", err)
	}
	h.t.Cleanup(session.Close)
	return session
}

// finish takes one whole turn and returns the last request that the model got.
func (h *harness) finish() *scripted.Request {
	h.t.Helper()
	session := h.open()
	if err := session.Turn(h.t.Context(), "Do the task."); err != nil {
		h.t.Fatalf("Turn: %v", err)
	}
	session.Close()
	requests := h.model.Requests()
	return requests[len(requests)-1]
}

func (h *harness) eventsOf(kinds ...wire.EventKind) []wire.Event {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.events), func(e wire.Event) bool { return !slices.Contains(kinds, e.Kind) })
}

func (h *harness) folder(name string) string {
	path := filepath.Join(h.root, name)
	must(h.t, os.MkdirAll(path, 0o755))
	return path
}

func (h *harness) write(dir, name, text string) {
	path := filepath.Join(dir, name)
	must(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(h.t, os.WriteFile(path, []byte(text), 0o644))
}

// launch starts the process with none of the test's own environment. The proxy variable keeps any other request of Codex on
// loopback.
func (h *harness) launch(ctx context.Context, c provider.Command) (provider.Process, error) {
	h.launched = c
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = h.Workspace, c.Stdout, c.Stderr
	cmd.Env = []string{
		"PATH=/usr/bin:/bin", "HOME=" + h.Home, "TMPDIR=" + h.folder("tmp"), "BELAY_RUN_TOKEN=run-token",
		"HTTPS_PROXY=" + h.model.URL, "UNLISTED=unlisted-value",
	}
	for name, value := range h.Agent.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, c.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.Copy(stdin, c.Stdin)
		_ = stdin.Close()
	}()
	return process{pid: cmd.Process.Pid, wait: sync.OnceValue(cmd.Wait)}, nil
}

type process struct {
	pid  int
	wait func() error
}

func (p process) Wait() error { return p.wait() }

func (p process) Stop() { _ = syscall.Kill(-p.pid, syscall.SIGKILL) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantReason checks that err is one line that has all the phrases.
func wantReason(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", phrases)
	}
	if strings.ContainsAny(err.Error(), "\n\x1b") {
		t.Errorf("the reason is not one plain line: %q", err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the reason %q lacks %q", err, phrase)
		}
	}
}
