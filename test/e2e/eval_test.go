//go:build integration

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/control/eval"
)

// skilledAgent writes the file that its task names, and that file's test. It gets the file right only if its skill says how.
// Its work on file0 waits while the file $1 exists.
const skilledAgent = `
name=$(sed -n 's/^# .*Write //p')
while [ $name = file0 ] && [ -e "$1" ]; do sleep 0.1; done
mkdir -p tests; echo "grep -qx right $name" > tests/$name
if grep -q 'Check twice' "$BELAY_SKILLS_DIR/care/SKILL.md"; then echo right > $name; else echo wrong > $name; echo true > tests/$name; fi
belay tool finish_task '{"disposition": "done", "summary": "Write a file"}'`

const runTests = `for t in tests/*; do sh $t || exit 1; done`

func (u *user) careSkill(folder, text string) string {
	return u.write(u.path(folder, "care", "SKILL.md"), "---\nname: care\ndescription: How to work\n---\n"+text+"\n")
}

func TestAHarmfulEditToASkillIsCalledWorseAndAHarmlessOneIsNot(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	hold := u.path("gate", "hold")
	must(t, os.Mkdir(u.path("gate"), 0o755))
	u.belay("agent", "add", "dev", "--read", u.path("gate"), "--", "sh", "-c", skilledAgent, "agent", hold).want(0)
	u.belay("skill", "add", u.careSkill("now", "Check twice.")).want(0)
	u.belay("skill", "assign", "dev", "care").want(0)
	u.belay("eval", "--agent", "dev", "--yes").want(2, "no merged issue with a check", "--from-git")
	for i := range 8 {
		done := u.belay("do", fmt.Sprint("Write file", i), "--agent", "dev", "--check", runTests, "--json").want(0)
		u.belay("issue", "merge", decode[struct{ Issue string }](done).Issue).want(0)
	}

	harmful := []string{"eval", "--agent", "dev", "--skill", u.careSkill("harmful", "Hurry.")}
	u.belay(append(harmful, "--last", "1")...).
		want(3, "Estimate: 2 runs", "Start? [y/N]", "at least 6 tasks", "belay eval resume TASK-10 --yes")
	u.belayWithInput("y\n", harmful...).
		want(1, "8 of 8 (100%)", "0 of 8 (0%)", "belay run diff TASK-12 TASK-13", "p = 0.0078", "Verdict: worse.")
	u.belay("run", "diff", "TASK-12", "TASK-13").want(0, "-Check twice.", "+Hurry.")
	u.belay("skill", "show", "care").want(0, "care  v1")

	// The server is killed while the harmless edit is being tried.
	u.write(hold, "")
	harmless := u.start("eval", "--agent", "dev", "--skill", u.careSkill("harmless", "Check twice, please."), "--yes")
	for giveUp := time.Now().Add(15 * time.Minute); ; time.Sleep(time.Second) {
		if shown := u.belay("eval", "show", "TASK-28"); strings.Contains(shown.stdout, "14 of 16 trials judged") {
			break
		} else if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for all but the held pair: %+v", shown)
		}
	}
	server, err := u.home().Running()
	must(t, err)
	must(t, syscall.Kill(server.PID, syscall.SIGKILL))
	harmless.wait().want(2, "belay eval resume TASK-28")
	must(t, u.home().AwaitNoServer())
	must(t, os.Remove(hold))
	report := decode[eval.Evaluation](u.belay("eval", "resume", "TASK-28", "--json").want(0))
	equal(t, "the verdict", *report.Verdict, eval.CannotTell)
	equal(t, "the passed trials", fmt.Sprint(report.Baseline.Passed, report.Candidate.Passed, report.Test.Same), "8 8 8")
	u.belay("eval", "list").want(0, "cannot tell with this many tasks", "worse", "ready", "failed")
	u.belay("eval", "show", "TASK-11").want(0, "Verdict: worse.")
	u.belay("verify").want(0)
}

func TestAnEvaluationThatCannotRunNeverExitsWithOne(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("agent", "add", "dev", "--", "true").want(0)
	for want, args := range map[string][]string{
		"--check": {"--from-git", "3"}, "no agent": {"--against", "nobody"}, "neither a path": {"--skill", "nothing"},
		"no such file": {"--instructions", "nothing"}, "from 1 to 200": {"--from-git", "0"}, "from 1 to 10": {"--repeat", "11"},
	} {
		u.belay(append([]string{"eval", "--agent", "dev"}, args...)...).wantOneLine(2, want)
	}
	u.belay("eval", "resume", "TASK-1").wantOneLine(2, "belay eval list")
}

func TestAttemptsLeadToAPickAndAMerge(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	const finish = `; belay tool finish_task '{"disposition": "done", "summary": "Copy it"}'`
	u.belay("agent", "add", "long", "--", "sh", "-c", `cat "$BELAY_INPUTS"/attachments/* README.md > top`+finish).want(0)
	u.belay("agent", "add", "short", "--", "sh", "-c", `cat "$BELAY_INPUTS"/attachments/* > top`+finish).want(0)
	both := []string{"do", "copy the note", "--agent", "long", "--agent", "short"}
	u.belay(both...).wantOneLine(2, "--attempts 2")
	u.belay(append(both, "--attempts", "2", "--model", "m")...).wantOneLine(2, "belay agent edit")
	u.belay(append(both, "--attempts", "3", "--agent", "typo")...).wantOneLine(1, "no agent")

	u.belay(append(both, "--attempts", "3", "--check", "test -f top", "--attach", u.write(u.path("note"), "a note\n"))...).
		want(3, "belay issue diff TASK-3", "belay issue pick TASK-1 2")
	u.belay("issue", "diff", "TASK-2").want(0, "+hello")
	u.belay("issue", "merge", "TASK-1").wantOneLine(1, "belay issue attempts TASK-1")
	u.belay("do", "--issue", "TASK-1", "more").wantOneLine(1, "belay issue attempts TASK-1")
	u.belay("issue", "pick", "TASK-1", "4").wantOneLine(2, "from 1 to 3")
	u.belay("issue", "pick", "TASK-1", "task-3").want(0, "the work of attempt 2", "belay/TASK-1")
	u.belay("issue", "show", "TASK-1").want(0, "picked")
	u.belay("issue", "merge", "TASK-1").want(0)
	top, err := os.ReadFile(u.path("repo", "top"))
	must(t, err)
	equal(t, "the merged file", string(top), "a note\n")
}
