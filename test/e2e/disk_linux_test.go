//go:build integration

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/testenv"
)

// smallDisk is a user of a server whose home is a small file system, in a mount namespace of its own.
type smallDisk struct {
	*user
	filler string
}

func newSmallDisk(t *testing.T) smallDisk {
	t.Helper()
	u := newUser(t, "")
	small := u.path("small")
	must(t, os.Mkdir(small, 0o700))
	serve := &running{t: t, cmd: u.command(testenv.Program(t, "unshare"), "--map-root-user", "--mount", "sh", "-c",
		`"$0" -t tmpfs -o size=32m none "$1" && BELAY_HOME=$1 exec "$2" serve --addr 127.0.0.1:0`, testenv.Program(t, "mount"), small, binary)}
	output, err := serve.cmd.StdoutPipe()
	must(t, err)
	serve.lines, serve.cmd.Stderr = bufio.NewReader(output), &serve.stderr
	must(t, serve.cmd.Start())
	t.Cleanup(func() { _ = serve.cmd.Process.Signal(syscall.SIGTERM); serve.wait() })
	if _, err := serve.lines.Peek(1); err != nil {
		t.Skip("this system gives no mount namespace: ", serve.wait().stderr)
	}
	url, inside := serve.await("Belay is serving at "), fmt.Sprintf("/proc/%d/root%s", serve.cmd.Process.Pid, small)
	token, err := os.ReadFile(inside + "/operator.token")
	must(t, err)
	remote := *u
	remote.env = append(remote.env, "BELAY_URL="+url, "BELAY_TOKEN="+strings.TrimSpace(string(token)))
	return smallDisk{user: &remote, filler: inside + "/filler"}
}

func (d smallDisk) fill() {
	d.t.Helper()
	if err := os.WriteFile(d.filler, make([]byte, 32<<20), 0o600); err == nil {
		d.t.Fatal("the disk did not fill")
	}
}

// startMerged is start with stderr among the lines that await reads.
func (u *user) startMerged(args ...string) *running {
	u.t.Helper()
	r := &running{t: u.t, cmd: u.command(binary, args...)}
	pipe, err := r.cmd.StdoutPipe()
	must(u.t, err)
	r.lines, r.cmd.Stderr = bufio.NewReader(pipe), r.cmd.Stdout
	must(u.t, r.cmd.Start())
	// A command that never says what is awaited fails its test in this time.
	limit := time.AfterFunc(time.Minute, func() { _ = r.cmd.Process.Kill() })
	u.t.Cleanup(func() { limit.Stop(); _ = r.cmd.Process.Kill() })
	return r
}

func TestAFullDiskGivesReasonsAndWorkGoesOnOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	remote := newSmallDisk(t)
	gate := remote.path("tmp", "gate")
	must(t, syscall.Mkfifo(gate, 0o600))
	remote.belay("agent", "add", "dev", "--write", gate, "--", "sh", "-c",
		`echo waiting; read -r _ <"$0"; head -c 2000000 /dev/zero; echo done >"$0"; read -r _ <"$0"`, gate).want(0)
	task := remote.start("do", "Work", "--agent", "dev")
	task.await("waiting")
	remote.fill()
	var refused outcome
	for refused.status == 0 {
		refused = remote.belay("issue", "add", "More", "--project", "", "--description", strings.Repeat("word ", 20000))
	}
	refused.wantOneLine(1, "disk is full")
	must(t, os.WriteFile(gate, []byte("\n"), 0))
	_, err := os.ReadFile(gate)
	must(t, err)
	remote.belay("issue", "show", "TASK-1").want(0, "Work")

	must(t, os.Remove(remote.filler))
	must(t, os.WriteFile(gate, []byte("\n"), 0))
	task.wait().want(0)
	runs := decode[[]run.Run](remote.belay("run", "list", "--json"))
	equal(t, "the runs", len(runs), 1)
	equal(t, "the output kept", strings.Count(remote.belay("run", "logs", runs[0].ID, "--json").stdout, `\u0000`), 2000000)
}

func TestCommandsThatWaitSayThatTheDiskIsFull(t *testing.T) {
	t.Parallel()
	d := newSmallDisk(t)
	gate := d.path("tmp", "gate")
	must(t, syscall.Mkfifo(gate, 0o600))
	d.belay("agent", "add", "dev", "--write", gate, "--", "sh", "-c",
		`exec 3<>"$0"; echo waiting; read -r _ <&3; head -c 2000000 /dev/zero; read -r _ <&3`, gate).want(0)
	task := d.startMerged("do", "Work", "--agent", "dev")
	task.await("waiting")
	d.fill()
	must(t, os.WriteFile(gate, []byte("\n"), 0))
	task.await("The server's disk is full")
	d.belay("issue", "attach", "TASK-1", d.write(d.path("large"), strings.Repeat("x", 1<<20))).want(1, "disk is full")

	// The cancel request is small and may still fit on the full disk. The run cannot end yet, because its end is stored
	// after events that do not fit.
	cancel := d.startMerged("run", "cancel", "TASK-1")
	for line := ""; !strings.Contains(line, "disk is full"); {
		var err error
		if line, err = cancel.lines.ReadString('\n'); err != nil {
			t.Fatalf("belay run cancel did not say that the disk is full: %+v", cancel.wait())
		}
	}
	must(t, os.Remove(d.filler))
	cancel.wait()
	d.belay("run", "cancel", "TASK-1").want(0)
	task.wait().want(1, "TASK-1 was stopped")
}

func TestACommandThatCannotStartAServerSaysThatTheDiskIsFull(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	unshare := testenv.Program(t, "unshare")
	if err := u.command(unshare, "--map-root-user", "--mount", "sh", "-c", ":").Run(); err != nil {
		t.Skip("this system gives no mount namespace: ", err)
	}
	must(t, os.Mkdir(u.path("small"), 0o700))
	output, err := u.command(unshare, "--map-root-user", "--mount", "sh", "-c", `"$0" -t tmpfs -o size=32m,mode=700 none "$1" || exit
export BELAY_HOME=$1; "$2" issue add First && "$2" stop || exit
cat /dev/zero >"$1/filler" 2>/dev/null; "$2" do Work -- sh -c :; echo "status $?"; "$2" stop`,
		testenv.Program(t, "mount"), u.path("small"), binary).CombinedOutput()
	outcome{t: t, stdout: string(output)}.want(0, "disk is full", "status 1")
	must(t, err)
}
