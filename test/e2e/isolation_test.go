//go:build integration

package e2e

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/scripted"
)

func TestEachEndpointGetsOnlyItsOwnKey(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.installCodex()
	u.write(u.path("home/.codex/auth.json"), "{}")
	finish := []scripted.Step{scripted.CallTool("finish_task", `{"disposition":"done","summary":"ok"}`), scripted.Say("ok")}
	first, second := scripted.Start(t, append(finish, finish...)...), scripted.Start(t, finish...)
	withoutKey := u.env[:len(u.env):len(u.env)]

	u.env = append(withoutKey, "OPENAI_API_KEY=invented-first")
	u.belay("do", "one", "--model", "mock", "--base-url", first.BaseURL()).want(0)
	u.env = withoutKey
	u.belay("do", "two", "--model", "mock", "--base-url", second.BaseURL()).wantOneLine(1, "no key for "+second.BaseURL())
	u.env = append(withoutKey, "OPENAI_API_KEY=invented-second")
	u.belay("do", "two", "--model", "mock", "--base-url", second.BaseURL()).want(0)
	u.env = append(withoutKey, "OPENAI_API_KEY=invented-vendors")
	u.belay("do", "--issue", "TASK-1", "again").want(0)

	equal(t, "the follow-up's key", first.Requests()[2].Header.Get("Authorization"), "Bearer invented-first")
	equal(t, "the other endpoint's key", second.Requests()[0].Header.Get("Authorization"), "Bearer invented-second")
}

func TestANamedAgentDoesNotBecomeAnotherProgram(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("do", "one", "--agent", "dev", "--", "sh", "-c", ":").want(0, "Created the agent dev.")
	u.belay("do", "two", "--agent", "dev", "--provider", "codex").wantOneLine(2, "dev runs command, not codex")
}

func TestALaterTaskDoesNotReplaceAnEarlierOnesSkill(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	for _, version := range []string{"FIRST", "SECOND"} {
		u.write(u.path("testing/SKILL.md"), "---\nname: testing\ndescription: "+version+"\n---\n")
		u.belay("do", version, "--skill", u.path("testing"), "--", "sh", "-c", `grep description "$BELAY_SKILLS_DIR/testing/SKILL.md"`).
			want(0, version)
	}
	again := u.belay("do", "--issue", "TASK-1", "again").want(0)
	equal(t, "the later version was read", strings.Contains(again.stdout, "SECOND"), false)
}

func TestARetryGetsTheWholeFollowUp(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	agent := `cat > prompt; grep -q LAST-WORD prompt || exit 0; [ -e tried ] && exit 0; : > tried; exit 1`
	u.belay("do", "begin", "--", "sh", "-c", agent).want(0)
	u.belay("do", "--issue", "TASK-1", strings.Repeat("detail ", 1000)+"LAST-WORD").want(0, "Running again (retry)")
	prompt := u.git("show", "belay/TASK-1:prompt")
	if !strings.Contains(prompt, "LAST-WORD") || !strings.Contains(prompt, "new; act on it") {
		t.Errorf("the retry's prompt was:\n%s", prompt)
	}
}

func TestAQuestionChangesNothingAndClosesNoUnfinishedWork(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("do", "why?", "--mode", "ask", "--", "sh", "-c", "echo x > a; git add a; git commit -qm a; echo y > b").
		want(0, "no change is kept")
	equal(t, "the branches", u.git("branch", "--list", "belay/*"), "")

	u.belay("do", "work", "--check", "exit 1", "--", "sh", "-c", "echo x > a").want(1, "Its check: exit 1")
	u.belay("do", "--issue", "TASK-2", "why does it fail?", "--mode", "ask").want(3, "TASK-2 waits for you")
	u.belay("issue", "merge", "TASK-2").wantOneLine(1, "the check of TASK-2 failed")
}

func TestMergeWaitsForALiveRun(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("do", "begin", "--", "sh", "-c", `if [ -e a ]; then echo busy; sleep 600; fi; : > a`).want(0)
	followUp := u.start("do", "--issue", "TASK-1", "more")
	followUp.await("busy")
	u.belay("issue", "merge", "TASK-1").wantOneLine(1, "an agent is working on TASK-1")
	u.belay("run", "cancel", "TASK-1").want(0, "ended as cancelled")
	followUp.wait().want(1)
}
