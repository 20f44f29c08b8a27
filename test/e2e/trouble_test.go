//go:build integration

package e2e

import (
	"database/sql"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/testenv"
)

func TestBadInputGetsOneLineAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare func(u *user)
		args    []string
		status  int
		says    []string
	}{
		"no provider": {
			args: []string{"do", "x"}, status: 1, says: []string{"no agent program is on PATH", "npm install -g @openai/codex", "belay demo"},
		},
		"no key": {prepare: func(u *user) {
			u.write(u.bin+"/codex", "")
		}, args: []string{"do", "x"}, status: 1, says: []string{"OPENAI_API_KEY", "belay login codex"}},
		"no such command": {args: []string{"do", "x", "--", "nonesuch"}, status: 1, says: []string{"nonesuch is not on PATH"}},
		"not a repository": {prepare: func(u *user) {
			u.dir = u.path("tmp")
		}, args: []string{"do", "x", "--", "sh"}, status: 1, says: []string{"not in a git repository", "git init"}},
		"no commit": {prepare: func(u *user) {
			u.dir = u.path("tmp")
			u.git("init", "--quiet")
		}, args: []string{"do", "x", "--", "sh"}, status: 1, says: []string{"no commit yet"}},
		"no git": {prepare: func(u *user) {
			must(u.t, os.Remove(u.bin+"/git"))
		}, args: []string{"do", "x", "--", "sh"}, status: 1, says: []string{"git is not on PATH"}},
		"no such skill":    {args: []string{"do", "x", "--skill", "./nonesuch", "--", "sh"}, status: 1, says: []string{"nonesuch"}},
		"no such issue":    {args: []string{"do", "x", "--issue", "TASK-9"}, status: 1, says: []string{`no issue "TASK-9"`, "belay issue list"}},
		"no task":          {args: []string{"do"}, status: 2, says: []string{"in quotes"}},
		"unquoted task":    {args: []string{"do", "fix", "it"}, status: 2, says: []string{"in quotes"}},
		"blank task":       {args: []string{"do", " "}, status: 2, says: []string{"the task is empty"}},
		"unknown mode":     {args: []string{"do", "x", "--mode", "fast"}, status: 2, says: []string{"standard, planning or ask"}},
		"unknown flag":     {args: []string{"do", "x", "--fast"}, status: 2, says: []string{"--fast", "belay do --help"}},
		"unknown verb":     {args: []string{"issue", "frob"}, status: 2, says: []string{"frob", "belay issue --help"}},
		"a tool elsewhere": {args: []string{"tool", "finish_task"}, status: 2, says: []string{"only inside a run"}},
		"a bad setting": {prepare: func(u *user) {
			u.env = append(u.env, "BELAY_MAX_RUNS=many")
		}, args: []string{"do", "x", "--", "sh"}, status: 2, says: []string{"BELAY_MAX_RUNS"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, "")
			if c.prepare != nil {
				c.prepare(u)
			}
			u.belay(c.args...).wantOneLine(c.status, c.says...)
			u.wantNoServer()
		})
	}
}

func TestADirtyCheckoutIsNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.write("README.md", "unsaved\n")
	u.write("staged.txt", "staged\n")
	u.git("add", "staged.txt")
	before := u.checkoutState()
	u.belay("do", "copy", "--", "sh", "-c", "cat README.md > copy").want(0, "uncommitted changes. Work starts from HEAD")
	equal(t, "what the agent saw", u.git("show", "belay/TASK-1:copy"), "hello")
	equal(t, "the checkout", u.checkoutState(), before)
}

func TestAPortInUseAndASecondServerAreRefused(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = taken.Close() }()
	u.belay("serve", "--addr", taken.Addr().String()).wantOneLine(1, taken.Addr().String()+" is in use", "--addr")

	first := u.start("serve", "--addr", "127.0.0.1:0")
	url := first.await("Belay is serving at ")
	u.belay("serve", "--addr", "127.0.0.1:0").wantOneLine(1, "already uses", url, "belay stop")
	u.belay("do", "use the running server", "--", "sh", "-c", "echo $BELAY_URL").want(0, url)

	must(t, first.cmd.Process.Signal(os.Interrupt))
	first.wait().want(0)
	for name, mode := range map[string]os.FileMode{"": 0o700, home.OperatorTokenFile: 0o600, home.MasterKeyFile: 0o600} {
		info, err := os.Stat(u.home().Path(name))
		must(t, err)
		equal(t, "the mode of "+info.Name(), info.Mode().Perm(), mode)
	}
}

func TestADatabaseFromANewerBelayIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("do", "keep me", "--", "sh", "-c", ":").want(0)
	u.belay("stop").want(0)
	database, err := sql.Open("sqlite", u.home().Path(home.DatabaseFile))
	must(t, err)
	defer func() { _ = database.Close() }()
	_, err = database.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)")
	must(t, err)

	u.belay("serve", "--addr", "127.0.0.1:0").wantOneLine(1, "newer Belay", "upgrade")
	u.belay("do", "x", "--", "sh").wantOneLine(1, "newer Belay", "upgrade")
	u.wantNoServer()

	_, err = database.Exec("DELETE FROM goose_db_version WHERE version_id = 9999")
	must(t, err)
	u.belay("issue", "list").want(0, "keep me")
}

// busyAgent leaves work and a background child, and says the child's name.
var busyAgent = []string{
	"--", "sh", "-c", `if [ -e half ]; then echo resumed > rest; exit; fi; echo work > half; sleep 600 & ` +
		`echo "child ` + testenv.ProcessName("$!") + `"; wait`,
}

func TestCtrlCKeepsTheWorkAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	do := u.start(append([]string{"do", "long task"}, busyAgent...)...)
	child := do.await("child ")
	must(t, do.cmd.Process.Signal(os.Interrupt))

	do.wait().want(1, "TASK-1 was stopped, and its work is kept", "belay do --issue TASK-1")
	testenv.WantGone(t, child)
	u.wantNoServer()
	equal(t, "the kept work", u.git("show", "belay/TASK-1:half"), "work")
	equal(t, "the run", decode[run.Run](u.belay("run", "show", "TASK-1", "--json")).Status, "cancelled")
	u.belay("do", "--issue", "TASK-1", "go on").want(0)
	equal(t, "the later work", u.git("show", "belay/TASK-1:rest"), "resumed")
}

func TestWorkGoesOnAfterTheServerIsKilled(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	do := u.start(append([]string{"do", "long task"}, busyAgent...)...)
	child := do.await("child ")
	server, err := u.home().Running()
	must(t, err)
	must(t, syscall.Kill(server.PID, syscall.SIGKILL))
	do.wait().want(1, "the server stopped during the run")

	// The next command starts a server, which ends the first run and starts its successor.
	first := decode[[]run.Run](u.belay("run", "list", "--json").want(0))
	u.belay("run", "logs", "-f", first[len(first)-1].ID).want(0)
	u.belay("run", "logs", "-f", "TASK-1").want(0)

	runs := decode[[]run.Run](u.belay("run", "list", "--json"))
	equal(t, "the runs", runs[1].Status+" then "+runs[0].Status, "interrupted then succeeded")
	equal(t, "the retry's context", *runs[0].ContextDigest, *runs[1].ContextDigest)
	equal(t, "the issue", decode[issue.Issue](u.belay("issue", "show", "TASK-1", "--json")).Status, "done")
	equal(t, "the files", u.git("diff", "--name-only", "main", "belay/TASK-1"), "half\nrest")
	testenv.WantGone(t, child)
}

func TestTheBackgroundServerStopsWhenIdle(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.env = append(u.env, "BELAY_IDLE_SECONDS=1")
	u.belay("do", "quick", "--", "sh", "-c", ":").want(0)
	must(t, u.home().AwaitNoServer())
	u.belay("issue", "list").want(0, "quick")
}

func TestTheOperatorsTokenGoesOnlyToItsOwnServer(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	url := u.start("serve", "--addr", "127.0.0.1:0").await("Belay is serving at ")
	other := newUser(t, "")
	other.belay("issue", "list").want(0)
	other.env = append(other.env, "BELAY_URL="+url)
	other.belay("issue", "list").wantOneLine(2, "BELAY_TOKEN")

	token, err := u.home().Read(home.OperatorTokenFile)
	must(t, err)
	other.env = append(other.env, "BELAY_TOKEN="+token)
	other.belay("issue", "list").want(0, "No issues")
	u.env = append(u.env, "BELAY_URL="+strings.Replace(url, "127.0.0.1", "localhost", 1))
	u.belay("issue", "list").want(0, "No issues")
}
