//go:build integration

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/testenv"
)

// binary is the program as users build it. Every test here drives it from outside.
var binary string

func TestMain(m *testing.M) {
	testenv.Overlap()
	dir, err := os.MkdirTemp("", "belay-bin-")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "belay")
	build := exec.Command("go", "build", "-o", binary, "../../cmd/belay")
	build.Stderr = os.Stderr
	status := 1
	if err := build.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "build belay:", err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// user is a person with a fresh home, a cleared environment and a repository.
type user struct {
	t                    *testing.T
	root, bin, repo, dir string
	env                  []string
}

func newUser(t *testing.T, databaseURL string) *user {
	t.Helper()
	root, err := filepath.EvalSymlinks(testenv.TempDir(t))
	must(t, err)
	u := &user{t: t, root: root, bin: filepath.Join(root, "tools", "bin"), repo: filepath.Join(root, "repo")}
	u.dir = u.repo
	for _, dir := range []string{u.bin, u.repo, u.path("home"), u.path("tmp")} {
		must(t, os.MkdirAll(dir, 0o755))
	}
	// Only these programs, so that no agent installed on the machine can be found.
	for _, name := range []string{
		"git", "sh", "cat", "grep", "head", "tail", "sed", "sleep", "ls", "rm", "mkdir", "mv", "env", "find", "chmod", "cp", "true",
	} {
		path, err := exec.LookPath(name)
		must(t, err)
		must(t, os.Symlink(path, filepath.Join(u.bin, name)))
	}
	u.env = []string{
		"PATH=" + u.bin, "HOME=" + u.path("home"), "TMPDIR=" + u.path("tmp"), "BELAY_DATABASE_URL=" + databaseURL,
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	t.Cleanup(func() { u.belay("stop").want(0) })
	u.git("init", "--quiet", "--initial-branch=main")
	u.commit("README.md", "hello\n")
	return u
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (u *user) path(parts ...string) string {
	return filepath.Join(append([]string{u.root}, parts...)...)
}

func (u *user) home() home.Home { return home.Home(u.path("home", ".belay")) }

func (u *user) write(path, text string) string {
	u.t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(u.repo, path)
	}
	must(u.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(u.t, os.WriteFile(path, []byte(text), 0o755))
	return path
}

func (u *user) commit(path, text string) {
	u.t.Helper()
	u.write(path, text)
	u.git("add", path)
	u.git("commit", "--quiet", "-m", "Add "+path)
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.Env = u.dir, u.env
	return command
}

func (u *user) git(args ...string) string {
	u.t.Helper()
	out, err := u.command(filepath.Join(u.bin, "git"), args...).CombinedOutput()
	if err != nil {
		u.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimRight(string(out), "\n")
}

type outcome struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	status         int
}

func (u *user) belay(args ...string) outcome {
	u.t.Helper()
	return u.start(args...).wait()
}

// running is a command whose output can be read as it comes.
type running struct {
	t      *testing.T
	cmd    *exec.Cmd
	lines  *bufio.Reader
	stdout strings.Builder
	stderr bytes.Buffer
}

func (u *user) start(args ...string) *running {
	u.t.Helper()
	r := &running{t: u.t, cmd: u.command(binary, args...)}
	r.cmd.Stderr = &r.stderr
	pipe, err := r.cmd.StdoutPipe()
	must(u.t, err)
	r.lines = bufio.NewReader(pipe)
	must(u.t, r.cmd.Start())
	u.t.Cleanup(func() { _ = r.cmd.Process.Kill() })
	return r
}

// await returns what follows prefix on the first line that starts with it.
func (r *running) await(prefix string) string {
	r.t.Helper()
	for {
		line, err := r.lines.ReadString('\n')
		r.stdout.WriteString(line)
		if rest, found := strings.CutPrefix(line, prefix); found {
			return strings.TrimSpace(rest)
		}
		if err != nil {
			r.t.Fatalf("no line starts with %q: %+v", prefix, r.wait())
		}
	}
}

func (r *running) wait() outcome {
	_, _ = io.Copy(&r.stdout, r.lines)
	_ = r.cmd.Wait()
	return outcome{t: r.t, args: r.cmd.Args[1:], stdout: r.stdout.String(), stderr: r.stderr.String(), status: r.cmd.ProcessState.ExitCode()}
}

// want checks the exit status, and that the output holds each text.
func (o outcome) want(status int, texts ...string) outcome {
	o.t.Helper()
	if o.status != status {
		o.t.Fatalf("belay %q exited with %d, want %d\n%s%s", o.args, o.status, status, o.stdout, o.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(o.stdout+o.stderr, text) {
			o.t.Fatalf("belay %q did not print %q\n%s%s", o.args, text, o.stdout, o.stderr)
		}
	}
	return o
}

// wantOneLine is want for a refusal, which prints one line and nothing else.
func (o outcome) wantOneLine(status int, texts ...string) {
	o.t.Helper()
	o.want(status, texts...)
	if o.stdout != "" || strings.Count(o.stderr, "\n") != 1 || !strings.HasPrefix(o.stderr, "belay: ") {
		o.t.Fatalf("belay %q printed more or less than one line of error:\n%s%s", o.args, o.stdout, o.stderr)
	}
}

func decode[T any](o outcome) (v T) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &v); err != nil {
		o.t.Fatalf("belay %q: %v\n%s%s", o.args, err, o.stdout, o.stderr)
	}
	return v
}

func (u *user) wantNoServer() {
	u.t.Helper()
	if _, err := os.Stat(string(u.home())); err != nil {
		return
	}
	lock, err := u.home().LockServer()
	if err != nil {
		u.t.Fatalf("a server was left running: %v", err)
	}
	lock.Release()
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
