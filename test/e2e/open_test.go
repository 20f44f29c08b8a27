//go:build integration

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
)

// window is a command on a pseudo-terminal, at which the test types.
type window struct {
	t      *testing.T
	cmd    *exec.Cmd
	master *os.File
	output chan string
	// shown is all that was shown, and read how much of its text await has passed.
	shown string
	read  int
}

func (u *user) inWindow(args ...string) *window {
	u.t.Helper()
	w := &window{t: u.t, cmd: u.command(binary, args...), output: make(chan string, 1<<12)}
	w.cmd.Env = append([]string{"TERM=xterm-256color"}, u.env...)
	var err error
	w.master, err = pty.StartWithSize(w.cmd, &pty.Winsize{Rows: 40, Cols: 150})
	must(u.t, err)
	u.t.Cleanup(func() { _ = w.cmd.Process.Kill(); _ = w.master.Close() })
	go func() {
		defer close(w.output)
		for buffer := make([]byte, 32<<10); ; {
			n, err := w.master.Read(buffer)
			if err != nil {
				return
			}
			// Full-screen programs wait for the cursor's position and the terminal's kind.
			for question, answer := range map[string]string{"\x1b[6n": "\x1b[1;1R", "\x1b[c": "\x1b[?62c"} {
				if strings.Contains(string(buffer[:n]), question) {
					_, _ = w.master.WriteString(answer)
				}
			}
			w.output <- string(buffer[:n])
		}
	}()
	return w
}

var escapeOrSpace = regexp.MustCompile(`\x1b\[[0-9;?<>= ]*[A-Za-z]|\x1b\][^\a\x1b]*(\a|\x1b\\)|\s`)

// text leaves out white space too, which programs draw by moving the cursor.
func (w *window) text() string { return escapeOrSpace.ReplaceAllString(w.shown, "") }

func (w *window) await(text string) *window {
	w.t.Helper()
	return w.awaitPast("", text)
}

// awaitPast is await, and meanwhile presses Enter once the terminal has shown question. It does so repeatedly, since a
// program may drop an early key, or take it for a part of pasted text.
func (w *window) awaitPast(question, text string) *window {
	w.t.Helper()
	again := time.NewTicker(time.Second)
	defer again.Stop()
	text = escapeOrSpace.ReplaceAllString(text, "")
	for limit := time.After(time.Minute); ; {
		shown := w.text()
		if at := strings.Index(shown[min(w.read, len(shown)):], text); at >= 0 {
			w.read += at + len(text)
			return w
		}
		select {
		case more, open := <-w.output:
			if w.shown += more; open {
				continue
			}
		case <-again.C:
			if question != "" && strings.Contains(shown, question) {
				w.keys("\r")
			}
			continue
		case <-limit:
		}
		w.t.Fatalf("the terminal did not show %q:\n%s", text, shown[max(0, len(shown)-3000):])
	}
}

func (w *window) keys(text string) *window {
	w.t.Helper()
	_, err := w.master.WriteString(text)
	must(w.t, err)
	return w
}

func (w *window) wantStatus(status int) {
	w.t.Helper()
	for more := range w.output {
		w.shown += more
	}
	if _ = w.cmd.Wait(); w.cmd.ProcessState.ExitCode() != status {
		w.t.Fatalf("belay exited with %d, want %d\n%s", w.cmd.ProcessState.ExitCode(), status, w.shown)
	}
}

// awaitShell waits until the shell runs commands.
func (w *window) awaitShell() *window {
	w.t.Helper()
	return w.keys("echo $((6*7))-ready\r").await("42-ready")
}

func (u *user) lastRun() run.Run {
	u.t.Helper()
	return decode[run.Run](u.belay("run", "show", "TASK-1", "--json").want(0))
}

func (u *user) issueStatus() enum.IssueStatus {
	u.t.Helper()
	return decode[issue.Issue](u.belay("issue", "show", "TASK-1", "--json").want(0)).Status
}

func TestAShellInAnIssuesSandboxIsARun(t *testing.T) {
	t.Parallel()
	testenv.Namespaces(t)
	for level, namespaces := range map[string]string{"namespaces": "true", "landlock": "false"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, "")
			u.install("stty", testenv.Program(t, "stty"), "bash")
			u.env = append(u.env, "BELAY_NAMESPACES="+namespaces)
			diary := u.write(u.path("home", "diary"), "dear diary")
			u.belay("do", "work", "--check", "! grep wrong answer", "--", "sh", "-c", "echo 41 >answer").want(0)
			u.belay("stop").want(0)

			w := u.inWindow("issue", "open", "TASK-1").awaitShell()
			w.keys("stty size </dev/tty >/dev/stderr; cat answer\r").await("40 150").await("41")
			must(t, pty.Setsize(w.master, &pty.Winsize{Rows: 30, Cols: 100}))
			w.keys("until stty size | grep '^30 '; do :; done\r").await("30 100")
			w.keys("cat " + diary + " || echo $((1+1))-closed\r").await("2-closed")
			w.keys("sh -c 'echo $((1+2))-asleep; exec sleep 600'\r").await("3-asleep").keys("\x03").awaitShell()
			u.inWindow("issue", "open", "TASK-1").await("is open in another terminal").wantStatus(1)
			w.keys(`belay tool report_progress '{"body":"By hand."}'; echo 42 >answer; sleep 600 & false; exit` + "\r").wantStatus(0)

			equal(t, "the answer", u.git("show", "belay/TASK-1:answer"), "42")
			opened := u.lastRun()
			equal(t, "the run's reason", opened.WakeReason, "opened_shell")
			equal(t, "its check", opened.Check.Passed, true)
			equal(t, "the issue", u.issueStatus(), enum.IssueDone)
			u.belay("issue", "show", "TASK-1").want(0, "By hand.")
			u.belay("run", "replay", "TASK-1").want(1, "no task to replay")

			u.inWindow("issue", "open", "TASK-1").awaitShell().keys("echo wrong >answer; exit\r").await("its check fails").wantStatus(3)
			equal(t, "the issue after a failed check", u.issueStatus(), enum.IssueInReview)
			equal(t, "the runs", len(decode[[]run.Run](u.belay("run", "list", "--json"))), 3)
		})
	}
}

func TestALostTerminalKeepsTheWorkAndFreesTheIssue(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("do", "work", "--", "sh", "-c", "echo 41 >answer").want(0)
	u.belay("issue", "merge", "TASK-1").want(0)
	u.belay("gc").want(0)

	w := u.inWindow("issue", "open", "TASK-1").awaitShell()
	w.keys("cp answer draft; echo $((2+2))-saved; sleep 600\r").await("4-saved")
	must(t, w.cmd.Process.Kill())
	u.belay("run", "logs", "-f", "TASK-1")
	lost := u.lastRun()
	equal(t, "the run", string(lost.Status)+": "+*lost.Reason, "cancelled: the terminal was lost")
	u.belay("run", "logs", "TASK-1").want(0, "had no workspace for the issue")
	equal(t, "the draft", u.git("show", *lost.Branch+":draft"), "41")
	equal(t, "the issue", u.issueStatus(), enum.IssueInReview)

	// A comment waits for the person to leave, and then reaches the agent.
	w = u.inWindow("issue", "open", "TASK-1").awaitShell()
	u.belay("issue", "comment", "TASK-1", "Tidy up.").want(0)
	w.keys("exit\r").wantStatus(0)
	u.belay("do", "--issue", "TASK-1", "And finish.").want(0, "TASK-1 is done")
}

func TestATerminalIsRefusedWhereThereCanBeNone(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("issue", "open", "TASK-1").wantOneLine(2, "needs a terminal")
	u.wantNoServer()
	u.belay("issue", "add", "Nobody's").want(0)
	u.inWindow("issue", "open", "TASK-1").await("has no agent").wantStatus(1)
	busy := u.start("do", "work", "--", "sh", "-c", "echo working; sleep 600")
	busy.await("working")
	u.inWindow("issue", "open", "TASK-2").await("has a live run").wantStatus(1)
	u.belay("run", "cancel", "TASK-2").want(0)
	busy.wait()
	u.inWindow("issue", "open", "TASK-2", "--agent").await("has no interactive session").wantStatus(1)
}

func TestAPersonResumesTheAgentsOwnSession(t *testing.T) {
	t.Parallel()
	for provider, c := range map[string]struct {
		// ready is what the program shows after the thread, once it takes input.
		program, keyVariable, path, ready string
		locate                            func(testing.TB) string
	}{
		"claude": {"claude", "ANTHROPIC_API_KEY", "", "", testenv.Claude},
		"codex":  {"codex", "OPENAI_API_KEY", "/v1", "", testenv.Codex},
		"acp":    {"gemini", "GEMINI_API_KEY", "", "Type your message", testenv.Gemini},
	} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			finish := scripted.CallTool("finish_task", `{"disposition":"done","summary":"It is there."}`)
			m := scripted.Start(t, scripted.Shell("echo 41 >answer"), finish, scripted.Say("Forty-one it is."))
			u := newUser(t, "")
			u.install(c.program, c.locate(t), "bash", "node")
			u.env = append(u.env, c.keyVariable+"=invented-key", "HTTPS_PROXY="+m.URL)
			u.belay("do", "find the answer", "--provider", provider, "--model", "scripted", "--base-url", m.URL+c.path, "--check", "test -s answer").
				want(0)

			asked := len(m.Requests())
			tool := "report_progress"
			if provider == "codex" {
				tool = "mcp__belay." + tool
			}
			m.Append(scripted.Shell("echo 42 >answer"), scripted.CallTool(tool, `{"body":"At the terminal."}`),
				scripted.Say("Forty-two, then."))
			w := u.inWindow("issue", "open", "TASK-1", "--agent").awaitPast("restricted", "Forty-one it is.").await(c.ready)
			w.keys("add one").await("add one").awaitPast("addone", "Forty-two, then.")
			w.keys("/quit").await("/quit").awaitPast("/quit", "belay run show TASK-1").wantStatus(0)

			resumed := m.Requests()[asked]
			equal(t, "the thread is resumed", strings.Contains(resumed.Text(), "find the answer"), true)
			equal(t, "it is told where its tools are", strings.Contains(resumed.Text(), "MCP server belay"), provider == "codex")
			equal(t, "the answer", u.git("show", "belay/TASK-1:answer"), "42")
			opened := u.lastRun()
			equal(t, "the run's usage is counted", opened.Usage.Tokens() > 0, true)
			equal(t, "its check", opened.Check.Passed, true)
			u.belay("issue", "show", "TASK-1").want(0, "At the terminal.")

			m.Append(finish, scripted.Say("Still there."))
			u.belay("do", "--issue", "TASK-1", "look again").want(0, "resuming the agent's thread")
			requests := m.Requests()
			equal(t, "the next run knows of it", strings.Contains(requests[len(requests)-1].Text(), "add one"), true)
			equal(t, "the next run's output tokens, for two calls against three", u.lastRun().Usage.OutputTokens*3, opened.Usage.OutputTokens*2)
		})
	}
}

func TestATerminalOnARemoteRunnerOutlivesABrokenLink(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	for strings.Contains(f.belay("run", "show", "TASK-1").stderr, "no run yet") {
		t.Log("the first run is not queued yet")
	}
	f.belay("run", "cancel", "TASK-1").want(0)
	f.runner("far")
	w := f.inWindow("issue", "open", "TASK-1").awaitShell()
	server, err := f.home().Running()
	must(t, err)
	f.proxy.Cut()
	w.keys("echo once >>notes; exit\r")
	f.proxy.Point(server.URL)
	w.wantStatus(0)
	equal(t, "the notes", f.git("show", "belay/TASK-1:notes"), "once")
}
