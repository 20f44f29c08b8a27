//go:build integration

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
)

func (u *user) install(name, program string, needs ...string) {
	u.t.Helper()
	must(u.t, os.Symlink(program, filepath.Join(u.bin, name)))
	for _, needed := range needs {
		path, err := exec.LookPath(needed)
		must(u.t, err)
		must(u.t, os.Symlink(path, filepath.Join(u.bin, needed)))
	}
}

func TestClaudeCodeAndGeminiTakeATaskToABranch(t *testing.T) {
	t.Parallel()
	for provider, c := range map[string]struct {
		program, keyVariable, keyHeader string
		locate                          func(testing.TB) string
	}{
		"claude": {"claude", "ANTHROPIC_API_KEY", "X-Api-Key", testenv.Claude},
		"acp":    {"gemini", "GEMINI_API_KEY", "X-Goog-Api-Key", testenv.Gemini},
	} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			m := scripted.Start(t,
				scripted.Shell("echo 42 > answer.txt"),
				scripted.CallTool("finish_task", `{"disposition":"done","summary":"It is 42."}`),
				scripted.Say("All finished."),
			)
			u := newUser(t, "")
			u.install(c.program, c.locate(t), "bash", "node")
			u.env = append(u.env, c.keyVariable+"=invented-key", "HTTPS_PROXY="+m.URL)

			u.belay("do", "find the answer", "--provider", provider, "--model", "scripted", "--base-url", m.URL).want(0, "All finished.")

			equal(t, "the answer", u.git("show", "belay/TASK-1:answer.txt"), "42")
			equal(t, "the key", m.Requests()[0].Header.Get(c.keyHeader), "invented-key")
			// Claude Code makes up a price for a model that it does not know.
			equal(t, "the reported cost", decode[shownRun](u.belay("run", "show", "TASK-1", "--json")).Usage.ReportedCostMicros, 0)
		})
	}
}

// vendor is a script that stands in for Claude Code: it signs in as Claude Code does, and when run as an agent it prints how
// it was started.
const vendor = `#!/bin/sh
if [ "$1 $2" = "auth login" ]; then
	[ "$3" = --give-up ] && exit 0
	[ "$3" = --fail ] && exit 3
	mkdir -p "$CLAUDE_SECURESTORAGE_CONFIG_DIR"
	echo "invented$ANTHROPIC_API_KEY" > "$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json"
	exit 0
fi
echo "started as ${0##*/} with the login: $(cat "$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json")." >&2
exit 1
`

func TestATaskGoesToTheProgramThatCanSignIn(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("do", "x", "--provider", "claude").wantOneLine(1, "claude is not on PATH", "@anthropic-ai/claude-code")
	u.belay("do", "x", "--provider", "other").wantOneLine(2, "codex, claude, acp")
	for _, name := range []string{"codex", "claude", "gemini"} {
		u.write(filepath.Join(u.bin, name), vendor)
	}
	u.belay("do", "x", "--provider", "acp").wantOneLine(1, "GEMINI_API_KEY", "belay login acp")
	u.env = append(u.env, "GEMINI_API_KEY=invented-key")
	u.belay("do", "x").want(1, "started as gemini")
}

func TestColouredOutputIsShownAsPlainText(t *testing.T) {
	t.Parallel()
	newUser(t, "").belay("do", "x", "--", "sh", "-c", `printf '\033[1;32m%s\033[0m\033[K tests\n' passed`).want(0, "\npassed tests\n")
}
