//go:build integration

package e2e

import (
	"os"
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

func TestAUserWithOnlyTheirOwnCodexLoginIsToldToRunBelayLogin(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.write(filepath.Join(u.bin, "codex"), "#!/bin/sh\n")
	u.write(u.path("home/.codex/auth.json"), "{}")
	u.belay("doctor").want(0, "does not use ~/.codex/auth.json", "`belay login codex`")
	u.belay("do", "x").wantOneLine(1, "does not use ~/.codex/auth.json", "`belay login codex`")
}

func TestLoginSeesNeitherAGatewayNorWhatARunLeftInItsFolder(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.env = append(u.env, "OPENAI_BASE_URL=https://gateway.invalid")
	u.write(filepath.Join(u.bin, "codex"), `#!/bin/sh
echo "found [$(ls -A "$CODEX_HOME")$OPENAI_BASE_URL]"
echo {} > "$CODEX_HOME/auth.json"`)
	u.write(u.home().Path("logins/codex/config.toml"), "left by a run")
	must(t, os.Symlink(u.write(u.path("precious"), "mine"), u.home().Path("logins/codex/auth.json")))
	u.belay("login", "codex").want(0, "found []")
	u.belay("login", "codex").want(0, "found [auth.json]")
}
