package main

import (
	"path/filepath"
	"testing"
)

func TestLoginRunsTheVendorsOwnAndTasksThenUseIt(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("login").wantOneLine(2, "PROVIDER")
	u.belay("login", "command").wantOneLine(2, "codex, claude, acp")
	u.belay("login", "claude").wantOneLine(1, "claude is not on PATH")
	for _, name := range []string{"codex", "claude"} {
		u.write(filepath.Join(u.bin, name), vendor)
	}
	u.belay("login", "claude", "--", "--give-up").wantOneLine(1, "left no login")
	u.belay("login", "claude", "--", "--fail").wantOneLine(1, "exit status 3")
	u.env = append(u.env, "ANTHROPIC_API_KEY=-and-a-key")
	u.belay("login", "claude").want(0, "Signed in to Claude Code")
	u.env = u.env[:len(u.env)-1]
	u.wantNoServer()

	u.belay("do", "x").want(1, "started as claude with the login: invented.")
}
