package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/testenv"
)

// The server's home is a small file system in a mount namespace of its own.
func TestAFullDiskGivesReasonsAndWorkGoesOnOnceThereIsRoom(t *testing.T) {
	t.Parallel()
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

	gate := u.path("tmp", "gate")
	must(t, syscall.Mkfifo(gate, 0o600))
	remote.belay("agent", "add", "dev", "--write", gate, "--", "sh", "-c", `echo waiting; read -r _ <"$0"; head -c 2000000 /dev/zero; echo done >"$0"; read -r _ <"$0"`, gate).want(0)
	task := remote.start("do", "Work", "--agent", "dev")
	task.await("waiting")
	if err := os.WriteFile(inside+"/filler", make([]byte, 32<<20), 0o600); err == nil {
		t.Fatal("the disk did not fill")
	}
	var refused outcome
	for refused.status == 0 {
		refused = remote.belay("issue", "add", "More", "--description", strings.Repeat("word ", 20000))
	}
	refused.wantOneLine(1, "disk is full")
	must(t, os.WriteFile(gate, []byte("\n"), 0))
	_, err = os.ReadFile(gate)
	must(t, err)
	remote.belay("issue", "show", "TASK-1").want(0, "Work")

	must(t, os.Remove(inside+"/filler"))
	must(t, os.WriteFile(gate, []byte("\n"), 0))
	task.wait().want(0)
	runs := decode[[]run.Run](remote.belay("run", "list", "--json"))
	equal(t, "the runs", len(runs), 1)
	equal(t, "the output kept", strings.Count(remote.belay("run", "logs", runs[0].ID, "--json").stdout, `\u0000`), 2000000)
}
