//go:build integration

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/run"
)

// completions returns what a press of Tab would offer for the last word.
func (u *user) completions(words ...string) string {
	u.t.Helper()
	var offered []string
	for line := range strings.Lines(u.belay(append([]string{"__completeNoDesc"}, words...)...).want(0).stdout) {
		if !strings.HasPrefix(line, ":") {
			offered = append(offered, strings.TrimSpace(line))
		}
	}
	return strings.Join(offered, " ")
}

func TestCompletingOffersNamesAndStartsAndCreatesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("completion", "bash").want(0, "__complete")
	equal(t, "verbs", u.completions("issue", "me"), "merge")
	equal(t, "modes", u.completions("do", "x", "--mode", ""), "standard planning ask")
	equal(t, "issues with no server", u.completions("issue", "show", ""), "")
	if _, err := os.Stat(string(u.home())); err == nil {
		t.Error("completing made a home")
	}
	u.belay("company", "list").want(0)
	equal(t, "agents with no company", u.completions("agent", "show", ""), "")
	equal(t, "companies", u.belay("company", "list", "--json").stdout, "[]\n")

	u.belay("do", "Work", "--agent", "dev", "--", "sh", "-c", ":").want(0)
	equal(t, "issues", u.completions("issue", "merge", "ta"), "TASK-1")
	equal(t, "runs", u.completions("run", "diff", "TASK-1", ""), "TASK-1")
	equal(t, "agents", u.completions("agent", "pause", ""), "dev")
	equal(t, "a flag's agents", u.completions("issue", "list", "--agent", "d"), "dev")
	equal(t, "companies", u.completions("issue", "list", "--company", ""), "Personal")
	equal(t, "one argument too many", u.completions("agent", "pause", "dev", ""), "")

	u.belay("company", "add", "Other").want(0)
	odd := decode[org.User](u.belay("user", "add", "$(date) `x`", "--company", "Other", "--json"))
	short := odd.ID[len(odd.ID)-8:]
	if offered := u.completions("user", "show", "--company", "Other", ""); !strings.Contains(offered, short) ||
		strings.Contains(offered, "$") {
		t.Errorf("a name that a shell would act on was offered as %q", offered)
	}
	u.belay("user", "show", short, "--company", "Other").want(0, odd.ID)

	u.belay("stop").want(0, "Stopped the server")
	equal(t, "issues after a stop", u.completions("issue", "show", ""), "")
	u.wantNoServer()
}

func TestWhatAListPrintsNamesItsRow(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	firstCell := func(args ...string) string {
		return strings.Fields(strings.Split(u.belay(args...).want(0).stdout, "\n")[1])[0]
	}
	u.belay("agent", "add", "dev", "--", "sh", "-c", `echo working; belay tool report_progress '{"body":"Halfway."}'`).want(0)
	u.belay("issue", "add", "Work", "--agent", "dev").want(0)
	u.belay("run", "logs", "-f", "TASK-1").want(0, "working")

	short := firstCell("run", "list")
	equal(t, "a run's short id", len(short), 8)
	equal(t, "its issue", decode[run.Run](u.belay("run", "show", short, "--json").want(0)).IssueIdentifier, "TASK-1")
	u.belay("run", "show", "00000000").wantOneLine(1, "belay run list")
	u.belay("company", "activity", "--run", "TASK-1").want(0, "dev", "comment")

	u.belay("routine", "add", "Triage", "--agent", "dev").want(0)
	u.belay("routine", "show", "triage").want(0, " dev\n")
	u.belay("routine", "trigger", "add", "triage", "--webhook", "--label", "alerts").want(0)
	u.belay("routine", "trigger", "rotate", "alerts").want(0, "shown once")
	u.belay("routine", "trigger", "delete", firstCell("routine", "trigger", "ls", "triage")).want(0, "Deleted")
	u.belay("routine", "trigger", "rm", "alerts").wantOneLine(1, "trigger list")

	u.commit("testing/SKILL.md", "---\nname: testing\ndescription: Tests\n---\nRun them.\n")
	u.belay("skill", "add", "testing").want(0)
	u.belay("skill", "assign", "dev", "testing@1").want(0, "testing  v1")
}

func TestJSONIsAllThatIsPrintedWhenAskedFor(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	server := u.start("serve", "--addr", "127.0.0.1:0", "--json")
	if line := "{" + server.await("{"); !json.Valid([]byte(line)) || !strings.Contains(line, `"signInUrl":"http`) {
		t.Errorf("serve printed %s", line)
	}
	for _, noun := range strings.Fields(
		"agent approval asset budget connection connector inbox issue price project routine run runner secret skill webhook") {
		equal(t, noun+" list", u.belay(noun, "list", "--json").want(0).stdout, "[]\n")
	}
	for _, command := range []string{"version", "doctor", "usage", "verify", "public-key", "open", "completion zsh", "stop", "stop"} {
		decode[any](u.belay(append(strings.Fields(command), "--json")...).want(0))
	}
	equal(t, "the lines of serve", strings.Count(server.wait().stdout, "\n"), 1)
}

func TestAMistakenCommandLineSaysWhatWasMeant(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("isue").wantOneLine(2, "did you mean issue")
	u.belay("issue", "marge").wantOneLine(2, "did you mean merge")
	u.belay("help", "issue", "marge").wantOneLine(2, "did you mean merge")
	u.belay("skill", "assign", "dev").wantOneLine(2, "takes AGENT SKILL[@VERSION]...")
	u.belay("agent", "list", "dev").wantOneLine(2, "takes no argument")
	if help := u.belay("help", "issue", "merge").want(0, "belay issue merge TASK-1").stdout; strings.Contains(help, "\x1b") {
		t.Errorf("a pipe was given colour: %q", help)
	}
	u.wantNoServer()
}

func TestOpenLeadsToTheCompanyThatIsNamed(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("open").want(0, "/sign-in#belay_")
	u.belay("company", "add", "Acme Labs", "--prefix", "LAB").want(0)
	u.belay("open", "--company", "acme labs").want(0, "/sign-in?company=LAB#belay_")
	u.belay("open", "--company", "none").wantOneLine(1, "belay company list")
}
