//go:build integration

package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/testenv"
)

const (
	shortLease = "BELAY_LEASE_SECONDS=6"
	// longSleep is longer than the test's lease, and than the ten seconds for which the hub lets a link be silent.
	longSleep = 13 * time.Second
)

// processTree lists a process that the test started and its descendants, parents first.
func processTree(pid int) []int {
	tree := []int{pid}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, thread := range threads {
		children, _ := os.ReadFile(thread) // the thread may have ended
		for child := range strings.FieldsSeq(string(children)) {
			if pid, err := strconv.Atoi(child); err == nil {
				tree = append(tree, processTree(pid)...)
			}
		}
	}
	return tree
}

// suspend stops the commands and all their descendants, as a machine's sleep does, until wake is called.
func suspend(t *testing.T, commands ...*running) (wake func()) {
	var pids []int
	for _, command := range commands {
		pids = append(pids, processTree(command.cmd.Process.Pid)...)
	}
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGSTOP) // a short-lived one may have ended
	}
	wake = func() {
		for _, pid := range slices.Backward(pids) {
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
		pids = nil
	}
	t.Cleanup(wake)
	return wake
}

// awaitState waits until the process is in the state, as /proc names it. The empty state is that it has ended.
func awaitState(t *testing.T, pid int, want string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		_, rest, _ := strings.Cut(string(stat), ") ")
		if state, _, _ := strings.Cut(rest, " "); state == want {
			return
		} else if time.Now().After(deadline) || state == "" {
			t.Fatalf("the process %d is in the state %q, want %q", pid, state, want)
		}
	}
}

func TestARunOnTheServersOwnRunnerGoesOnAfterTheMachineSleeps(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, databaseURL string) {
		u := newUser(t, databaseURL)
		u.env = append(u.env, shortLease)
		server := u.start("serve", "--addr", "127.0.0.1:0")
		server.await("Belay is serving at ")
		gate := u.path("tmp", "gate")
		must(t, syscall.Mkfifo(gate, 0o600))
		// The agent calls a tool as soon as the machine wakes. The sleep is longer than both the agent's time limit and its
		// silence limit.
		const agent = `exec 3<>"$0"; echo waiting; read -r _ <&3; belay tool report_progress '{"body":"Awake"}' && echo rested >work.txt`
		u.belay("agent", "add", "dev", "--write", gate, "--", "sh", "-c", agent, gate).want(0)
		u.belay("agent", "edit", "dev", "--timeout", "12", "--silence", "12").want(0)
		task := u.start("do", "Work", "--agent", "dev")
		task.await("waiting")

		wake := suspend(t, server, task)
		time.Sleep(longSleep)
		must(t, os.WriteFile(gate, []byte("\n"), 0))
		wake()

		task.wait().want(0, "TASK-1 is done")
		equal(t, "the runs", len(decode[[]run.Run](u.belay("run", "list", "--json"))), 1)
		equal(t, "the branch", u.git("show", "belay/TASK-1:work.txt"), "rested")
		u.belay("issue", "show", "TASK-1").want(0, "Awake")
	})
}

func TestARemoteRunnersAgentStaysPausedAfterASleepUntilTheServerRenewsItsLease(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "", shortLease)
	runner := f.runner("far")
	pid, runID := f.started()
	wakeRunner, wakeServer := suspend(t, runner), suspend(t, f.server)
	time.Sleep(longSleep)
	wakeRunner()
	awaitState(t, pid, "T")
	wakeServer()
	f.finish("rested")
	f.wantDone(runID, "rested", "[succeeded]")
}

func TestASleepingServersRunPassesToAnotherServerAndItsAgentDoesNotGoOn(t *testing.T) {
	t.Parallel()
	u := newUser(t, testenv.Postgres(t))
	bucket := testenv.NewBucket(t)
	u.env = append(u.env, shortLease, "BELAY_MASTER_KEY="+rand.Text()+rand.Text(), "BELAY_BLOB_URL="+bucket.URL(bucket.Endpoint, ""))
	sleeper := u.start("serve", "--addr", "127.0.0.1:0")
	sleeper.await("Belay is serving at ")
	f := &fleet{user: u}
	must(t, os.Mkdir(f.path("shared"), 0o700))
	for _, name := range []string{"started", "go"} {
		must(t, syscall.Mkfifo(f.path("shared", name), 0o600))
	}
	f.belay("agent", "add", "dev", "--write", f.path("shared"), "--", "sh", "-c",
		`echo "`+testenv.ProcessName("$$")+` $BELAY_RUN_ID" >"$0/started"; read -r word <"$0/go"; echo "$word"; echo "$word" >>work.txt`,
		f.path("shared")).want(0)
	f.belay("project", "add", "wall", "--repository", "file://"+f.repo).want(0)
	f.belay("issue", "add", "Work", "--agent", "dev", "--project", "wall").want(0)
	pid, _ := f.started()
	other := f.machine("other")
	other.start("serve", "--addr", "127.0.0.1:0").await("Belay is serving at ")
	t.Cleanup(func() { other.belay("stop").want(0) })

	wake := suspend(t, sleeper)
	_, runID := f.started()
	wake()
	awaitState(t, pid, "")
	f.finish("other")
	f.wantDone(runID, "other", "[interrupted succeeded]")
}

func TestAPausedAgentIsKilledIfNoRenewalComesAfterTheSleep(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "", shortLease)
	runner := f.runner("far")
	pid, _ := f.started()
	wake := suspend(t, runner)
	f.proxy.Cut()
	time.Sleep(longSleep)
	wake()
	awaitState(t, pid, "T")
	awaitState(t, pid, "")
}

func TestAFollowerWaitsForTheNetworkAfterASleep(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	f.runner("far")
	_, runID := f.started()
	server, err := f.home().Running()
	must(t, err)
	token, err := f.home().Read(home.OperatorTokenFile)
	must(t, err)
	network := testenv.NewProxy(t, "")
	network.Point(server.URL)
	follower := f.machine("laptop", "BELAY_URL="+network.URL, "BELAY_TOKEN="+token).start("run", "logs", "-f", "--json", runID)
	follower.await("{")

	wake := suspend(t, follower)
	awaitState(t, follower.cmd.Process.Pid, "T") // until a thread takes the signal, the others would see the cut
	network.Cut()
	time.Sleep(3 * time.Second) // long enough to count as a sleep
	wake()
	time.Sleep(2 * time.Second) // the network is slow to come back
	network.Point(server.URL)
	f.finish("seen")
	follower.wait().want(0, "seen", `"succeeded"`)
}
