package main

import (
	"os"
	"testing"

	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wire"
)

func TestAMissingPartOfTheSandboxIsNamedAndCanBeRefused(t *testing.T) {
	t.Parallel()
	if !(proc.Sandbox{}).Enforced().Files {
		t.Skip("this system has no Landlock")
	}
	u := newUser(t, "")
	u.env = append(u.env, "BELAY_LANDLOCK_ABI=4")
	u.belay("doctor").want(0, "does not confine Unix sockets, signals")
	u.belay("doctor", "--require-sandbox").want(1, "found a problem with: sandbox")
	u.belay("serve", "--require-sandbox", "--addr", "127.0.0.1:0").wantOneLine(1, "cannot confine Unix sockets, signals")
	u.belay("do", "Work", "--require-sandbox", "--", "sh", "-c", ":").wantOneLine(1, "cannot confine Unix sockets, signals")
	u.belay("do", "Work", "--", "sh", "-c", `! cat "$0"`, u.path("home", ".belay", "operator.token")).want(0, "but not its Unix sockets, signals")
	equal(t, "the run's sandbox", *decode[[]run.Run](u.belay("run", "list", "--json"))[0].Sandbox, wire.Sandbox{Files: true})
}

func TestDoctorSaysWhatIsWrongAndHowToMendIt(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("doctor").want(0, "git version", "no coding agent is on PATH", "will be made on first use", "GiB free")
	u.write(u.path("tools", "bin", "codex"), "#!/bin/sh\n")
	u.belay("doctor").want(0, "Set OPENAI_API_KEY, or run `belay login codex`")
	u.write(u.home().Path("belay.db"), "not a database, but long enough to have been one")
	must(t, os.Remove(u.path("tools", "bin", "git")))
	u.belay("doctor").want(1, "found a problem with: git, database", "Install git")
	u.wantNoServer()
}
