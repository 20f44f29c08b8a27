//go:build integration

package e2e

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
)

func (u *user) belayWithInput(input string, args ...string) outcome {
	u.t.Helper()
	command := u.command(binary, args...)
	var stdout, stderr strings.Builder
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &stdout, &stderr
	_ = command.Run() // the caller checks the exit status
	return outcome{t: u.t, args: args, stdout: stdout.String(), stderr: stderr.String(), status: command.ProcessState.ExitCode()}
}

func TestATeamIsSetUpAndPutToWorkByName(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("company", "add", "Acme", "--prefix", "ac").want(0, "Created the company Acme.")
	u.belay("project", "add", "site", "--repository", ".", "--check", "test -e length").want(0)
	u.belayWithInput("hunter22\n", "secret", "add", "TOKEN").want(0, "Stored the secret TOKEN.")
	u.belay("agent", "add", "dev", "--secret", "TOKEN", "--role", "builder", "--", "sh", "-c", `echo ${#TOKEN} > length`).want(0)
	u.belay("agent", "pause", "DEV").want(0, "Paused the agent dev.")
	u.belay("issue", "add", "Measure the token", "--project", "site", "--agent", "dev", "--priority", "high").want(0, "Created AC-1 (todo).")
	u.belayWithInput("Long\ntext", "issue", "add", "Later", "--blocked-by", "ac-1", "--description", "-").want(0, "AC-2 (backlog)")
	u.belay("agent", "resume", "dev").want(0)
	u.belay("do", "--issue", "AC-1", "now").want(0)
	equal(t, "the secret's length", u.git("show", "belay/AC-1:length"), "8")

	u.belay("issue", "show", "AC-2").want(0, "AC-1 (done, check passed)", "Long\ntext")
	equal(t, "found", len(decode[[]issue.Issue](u.belay("issue", "list", "tokens", "--agent", "dev", "--json"))), 1)
	u.belay("agent", "edit", "dev", "--timeout", "60", "--api-tools=false").want(0)
	agent := decode[org.Agent](u.belay("agent", "show", "dev", "--json"))
	equal(t, "the agent", agent.TimeoutSeconds == 60 && !agent.APITools && agent.Role == "builder" && len(agent.Command) == 3, true)
	for noun, shows := range map[string]string{
		"company": "AC", "project": u.repo, "agent": "builder", "secret": "TOKEN", "approval": "No approvals",
	} {
		u.belay(noun, "list").want(0, shows)
	}
	u.belay("company", "activity", "--action", "agent.paused").want(0, "operator", agent.ID)

	u.belay("agent", "edit", "dev").wantOneLine(2, "say what to change")
	u.belay("issue", "edit", "AC-2", "--agent", "nobody").wantOneLine(1, `no agent "nobody"`, "belay agent list")
	u.belay("issue", "edit", "AC-2", "--priority", "soon").wantOneLine(1, "priority", "critical")
	u.belay("company", "rm", "acme").wantOneLine(2, "--yes")
	u.belay("issue", "rm", "AC-2").want(0, "Deleted AC-2.")

	u.belay("user", "add", "Ada", "--email", "ada@example.com", "--role", "viewer").want(0)
	token := strings.TrimSpace(u.belay("token", "add", "laptop", "--user", "ada@example.com").want(0).stdout)
	u.belay("token", "list").want(0, "laptop", "Ada")
	ada := *u
	ada.env = append(u.env[:len(u.env):len(u.env)], "BELAY_TOKEN="+token)
	ada.belay("issue", "list").want(0, "Measure the token")
	ada.belay("issue", "comment", "AC-1", "hello").wantOneLine(1, "can only read")
	u.belay("token", "rm", "laptop").want(0)
	ada.belay("issue", "list").wantOneLine(1, "revoked")
}

func TestAnAgentsQuestionIsShownAndAnsweredInTheTerminal(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	agent := `grep -F '[x]' > chosen || belay tool request_human_input '{"kind":"ask_user_questions","payload":{"questions":[
		{"id":"db","prompt":"Which database?","options":[{"id":"pg","label":"PostgreSQL"},{"id":"lite","label":"SQLite"}]}]}}' >/dev/null`
	u.belay("do", "store it", "--", "sh", "-c", agent).want(3, "db: Which database?", "belay issue answer TASK-1 db=ANSWER")
	u.belay("issue", "questions").want(0, "TASK-1 asks")
	u.belay("issue", "accept", "TASK-1").wantOneLine(1, "nothing on TASK-1 waits for that")
	u.belay("issue", "answer", "TASK-1", "db=lite").want(0, "[x] lite: SQLite", "answered")
	u.belay("do", "--issue", "TASK-1", "go on").want(0)
	equal(t, "what the agent read", u.git("show", "belay/TASK-1:chosen"), "  [x] lite: SQLite")
}

func TestATrustingServerSaysThatItStartsNoRuns(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("serve", "--auth", "none").wantOneLine(2, "token or local-trusted")
	u.start("serve", "--addr", "127.0.0.1:0", "--auth", "local-trusted").await("Belay is serving at ")
	u.belay("do", "x", "--", "sh").wantOneLine(1, "starts no runs", "--unsafe-local-runs")
}

func TestAnAgentsProjectsAndPathsAreEditedApart(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("company", "add", "Acme").want(0)
	u.belay("project", "add", "site").want(0)
	u.belay("project", "add", "shop").want(0)
	u.belay("agent", "add", "dev", "--project", "site", "--read", "/opt/one").want(0)
	u.belay("agent", "edit", "dev", "--project", "site", "--project", "shop").want(0)
	u.belay("agent", "show", "dev").want(0, "site, shop", "/opt/one")
	u.belay("agent", "edit", "dev", "--read", "/opt/two").want(0)
	u.belay("agent", "show", "dev").want(0, "site, shop", "/opt/two")
	u.belay("agent", "edit", "dev", "--project", "nowhere").wantOneLine(1, `no project "nowhere"`)
	u.belay("agent", "edit", "dev", "--project", "").want(0)
	sandbox := decode[org.Agent](u.belay("agent", "show", "dev", "--json")).Sandbox
	equal(t, "the sandbox", strings.Join(append(sandbox.Projects, sandbox.Read...), " "), "/opt/two")
}
