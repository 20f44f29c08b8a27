//go:build integration

package e2e

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/testenv"
)

// lonelyAgent holds a lock for as long as it or its detached child lives, so a second live agent
// says "crowded". It reports its pid and run, and ends when it is given a line.
var lonelyAgent = `exec 9>"$0/lock"; flock -n 9 || { echo crowded >"$0/started"; exit 1; }
setsid sleep 1000 &
echo "` + testenv.ProcessName("$$") + ` $BELAY_RUN_ID" >"$0/started"; read -r word <"$0/go"; echo "$word"; echo "$word" >>work.txt`

// fleet is a server with no runner, a proxy before it, and an issue for lonelyAgent.
type fleet struct {
	*user
	proxy  *testenv.Proxy
	server *running
	token  string
}

func newFleet(t *testing.T, databaseURL string, env ...string) *fleet {
	t.Helper()
	f := &fleet{user: newUser(t, databaseURL)}
	f.env = append(f.env, env...)
	for _, name := range []string{"flock", "setsid"} {
		must(t, os.Symlink(testenv.Program(t, name), f.path("tools", "bin", name)))
	}
	must(t, os.Mkdir(f.path("shared"), 0o700))
	for _, name := range []string{"started", "go"} {
		must(t, syscall.Mkfifo(f.path("shared", name), 0o600))
	}
	f.proxy = testenv.NewProxy(t, "")
	f.serve()
	f.token = strings.TrimSpace(f.belay("runner", "add", "far").want(0).stdout)
	f.belay("agent", "add", "dev", "--write", f.path("shared"), "--", "sh", "-c", lonelyAgent, f.path("shared")).want(0)
	f.belay("project", "add", "wall", "--repository", "file://"+f.repo).want(0)
	f.belay("issue", "add", "Work", "--agent", "dev", "--project", "wall").want(0)
	return f
}

func (f *fleet) serve() {
	f.server = f.start("serve", "--no-runner", "--addr", "127.0.0.1:0")
	f.proxy.Point(f.server.await("Belay is serving at "))
}

func (f *fleet) machine(name string, env ...string) *user {
	machine := *f.user
	machine.env = slices.Concat(f.env, []string{"BELAY_HOME=" + f.path(name), "BELAY_RUNNER_TOKEN=" + f.token}, env)
	return &machine
}

func (f *fleet) runner(name string) *running {
	r := f.machine(name).start("runner", "--server", f.proxy.URL)
	r.await("Connected to")
	return r
}

func (f *fleet) started() (pid int, runID string) {
	f.t.Helper()
	line, err := os.ReadFile(f.path("shared", "started"))
	must(f.t, err)
	text, runID, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	if pid = testenv.FindProcess(f.t, text); pid == 0 {
		f.t.Fatalf("the agent is gone, having said %q", line)
	}
	return pid, runID
}

func (f *fleet) finish(word string) {
	must(f.t, os.WriteFile(f.path("shared", "go"), []byte(word+"\n"), 0))
}

func (f *fleet) wantDone(runID, word, statuses string) {
	f.t.Helper()
	f.belay("run", "logs", "-f", runID).want(0, word)
	shown, err := client.Call(f.t.Context(), f.api(), route.GetIssue.At("TASK-1"))
	must(f.t, err)
	var got []string
	for _, r := range slices.Backward(decode[[]run.Run](f.belay("run", "list", "--json"))) {
		got = append(got, string(r.Status))
	}
	equal(f.t, "the issue and its runs", fmt.Sprint(shown.Status, got), "done"+statuses)
	equal(f.t, "the branch", f.git("show", "belay/TASK-1:work.txt"), word)
}

func kill(t *testing.T, r *running) {
	must(t, r.cmd.Process.Kill())
	r.wait()
}

func TestWorkGoesOnAfterKillingTheAgentTheRemoteRunnerAndTheServer(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, databaseURL string) {
		f := newFleet(t, databaseURL)
		runner := f.runner("far")
		pid, _ := f.started()
		must(t, syscall.Kill(pid, syscall.SIGKILL))
		f.started()
		kill(t, runner)
		f.runner("far")
		_, runID := f.started()
		kill(t, f.server)
		f.finish("unseen")
		f.serve()
		f.wantDone(runID, "unseen", "[failed interrupted succeeded]")
	})
}

func TestAnAgentThatFinishesWhileTheLinkIsCutHasItsResultRecorded(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	f.runner("far")
	_, runID := f.started()
	f.proxy.Cut()
	f.finish("offline")
	must(t, f.command(f.path("tools", "bin", "flock"), f.path("shared", "lock"), "sh", "-c", ":").Run())
	server, err := f.home().Running()
	must(t, err)
	f.proxy.Point(server.URL)
	f.wantDone(runID, "offline", "[succeeded]")
}

func TestAHungRunnersAgentIsGoneBeforeAnotherRunnerGetsItsIssue(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "", "BELAY_LEASE_SECONDS=8")
	hung := f.runner("hung")
	f.started()
	must(t, hung.cmd.Process.Signal(syscall.SIGSTOP))
	f.runner("other")
	_, runID := f.started()
	must(t, hung.cmd.Process.Signal(syscall.SIGCONT))
	f.finish("other")
	f.wantDone(runID, "other", "[interrupted succeeded]")
}

func TestTheFirstSignalDrainsARunnerAndTheSecondInterruptsIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	impatient := f.runner("far")
	f.started()
	must(t, impatient.cmd.Process.Signal(syscall.SIGTERM))
	impatient.await("Draining")
	must(t, impatient.cmd.Process.Signal(syscall.SIGTERM))
	impatient.wait().want(0, "Interrupting")

	patient := f.runner("far")
	_, runID := f.started()
	f.belay("runner", "show", "far").want(0, "1 of 1 online", "1 of 8 runs")
	must(t, patient.cmd.Process.Signal(syscall.SIGINT))
	patient.await("Draining")
	f.finish("drained")
	patient.wait().want(0)
	f.wantDone(runID, "drained", "[interrupted succeeded]")
}

func TestARunnerNeedsItsTokenAndTLSAwayFromLoopback(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	f.belay("runner", "--server", f.proxy.URL).wantOneLine(2, "BELAY_RUNNER_TOKEN is not set")
	f.machine("far").belay("runner", "--server", "http://belay.invalid").wantOneLine(2, "needs TLS")
	f.machine("far").belay("runner", "--server", f.proxy.URL, "--label", "gpu").wantOneLine(2, "KEY=VALUE")
	f.machine("far", "BELAY_RUNNER_TOKEN=wrong").belay("runner", "--server", f.proxy.URL).wantOneLine(1, "unknown or revoked")

	target, err := url.Parse(f.proxy.URL)
	must(t, err)
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(target))
	defer front.Close()
	trusted := f.write(f.path("ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	once := f.machine("far", "SSL_CERT_FILE="+trusted).start("runner", "--server", front.URL, "--once")
	_, runID := f.started()
	f.machine("far").belay("runner", "--server", f.proxy.URL).wantOneLine(1, "a runner already uses")
	f.finish("secure")
	once.wait().want(0)
	f.wantDone(runID, "secure", "[succeeded]")
}
