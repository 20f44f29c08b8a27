//go:build integration

package e2e

import (
	"testing"

	"github.com/belay/belay/internal/control/run"
)

func TestARunIsComparedAndReplayedFromTheTerminal(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	teach := func(knot string) string {
		u.write(u.path("knots", "SKILL.md"), "---\nname: knots\ndescription: Tie knots\n---\n"+knot+"\n")
		return u.path("knots")
	}
	const agent = `tail -n 1 "$BELAY_SKILLS_DIR/knots/SKILL.md" >knot`
	u.belay("do", "Tie it", "--skill", teach("bowline"), "--check", "grep -q bowline knot", "--", "sh", "-c", agent).want(0)
	u.belay("skill", "add", teach("granny")).want(0)

	same := decode[run.Replay](u.belay("run", "replay", "TASK-1", "--json").want(0))
	equal(t, "the verdict", same.InWords(), "Passed: 1 of 1. Against the original: 0 better, 0 worse, 1 the same.")
	u.belay("run", "diff", "TASK-1", "TASK-2").want(0, "Both runs had the same task, context")

	u.belay("run", "replay", "TASK-1", "--skill", "knots@2", "--repeat", "2", "--control").
		want(1, "control 2", "belay/TASK-6", "Passed: 0 of 2. Against their controls: 0 better, 2 worse, 0 the same.")
	u.belay("run", "diff", "TASK-1", "TASK-6").want(0, "changed skill knots: SKILL.md  +1 -1", "-bowline\n+granny", "passed", "failed")
	u.belay("run", "replay", "TASK-1", "--model", "large", "--no-api-tools").wantOneLine(2, "model")
	u.belay("run", "replay", "TASK-1", "--repeat", "0").wantOneLine(2, "from 1 to 50")
	u.belay("run", "replay", "TASK-1", "--skill", "knots@").wantOneLine(2, "KEY@VERSION")
}
