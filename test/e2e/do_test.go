//go:build integration

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
)

type shownRun struct {
	run.Run
	Context  manifest.Context
	Receipts []run.Receipt
}

func (u *user) installCodex() {
	must(u.t, os.Symlink(testenv.Codex(u.t), filepath.Join(u.bin, "codex")))
}

// api is the operator's client of the running server.
func (u *user) api() *client.Client {
	u.t.Helper()
	server, err := u.home().Running()
	must(u.t, err)
	token, err := u.home().Read(home.OperatorTokenFile)
	must(u.t, err)
	return client.New(server.URL, token)
}

// checkoutState is everything of the person's that a task must leave alone.
func (u *user) checkoutState() string {
	index, err := os.ReadFile(filepath.Join(u.repo, ".git", "index"))
	must(u.t, err)
	return strings.Join([]string{
		manifest.Digest(index), u.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD"), u.git("config", "--local", "--list"),
		u.git("--no-optional-locks", "status", "--porcelain"), u.git("--no-optional-locks", "diff", "HEAD"),
	}, "\n")
}

func TestCodexTakesATaskToABranch(t *testing.T) {
	t.Parallel()
	const key = "sk-invented-0123456789abcdef"
	for form, model := range map[string]string{"function calls": "mock-model", "code mode": ""} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			testenv.EachDatabase(t, func(t *testing.T, databaseURL string) {
				u := newUser(t, databaseURL)
				u.installCodex()
				u.env = append(u.env, "OPENAI_API_KEY="+key)
				u.commit("AGENTS.md", "REPOSITORY-RULE: keep it short.\n")
				u.commit("answer.txt", "41\n")
				u.commit("skills/testing/SKILL.md", "---\nname: testing\ndescription: SKILL-MARKER for running tests\n---\nSKILL-BODY\n")
				before := u.checkoutState()
				m := scripted.Start(t,
					scripted.Shell(`cat "$BELAY_SKILLS_DIR/testing/SKILL.md"; echo 42 > answer.txt`),
					scripted.CallTool("report_progress", `{"body":"Found it."}`),
					scripted.CallTool("finish_task", `{"disposition":"done","summary":"It is 42."}`),
					scripted.Say("All finished."),
				)

				u.belay("do", "make the failing test pass", "--skill", "./skills/testing",
					"--base-url", m.BaseURL(), "--model", model, "--check", "grep 42 answer.txt").
					want(0, "echo 42 > answer.txt", "→ report_progress Found it.", "All finished.", "TASK-1 is done.", "belay/TASK-1")

				equal(t, "the branch's file", u.git("show", "belay/TASK-1:answer.txt"), "42")
				equal(t, "the changed files", u.git("diff", "--name-only", "main", "belay/TASK-1"), "answer.txt")
				equal(t, "the checkout", u.checkoutState(), before)
				requests := m.Requests()
				equal(t, "code mode", requests[0].CodeMode, model == "")
				equal(t, "the key", requests[0].Header.Get("Authorization"), "Bearer "+key)
				for _, want := range []string{"Working under Belay", "REPOSITORY-RULE", "SKILL-MARKER", "TASK-1: make the failing test pass"} {
					if !strings.Contains(requests[0].Text(), want) {
						t.Errorf("the model's request lacks %q", want)
					}
				}
				if !strings.Contains(requests[1].LastOutput(), "SKILL-BODY") {
					t.Errorf("the agent could not read its skill: %s", requests[1].LastOutput())
				}

				r := decode[shownRun](u.belay("run", "show", "task-1", "--json").want(0))
				equal(t, "status", r.Status, "succeeded")
				equal(t, "context digest", *r.ContextDigest, r.Context.AggregateDigest)
				equal(t, "skill", r.Context.Skills[0].Key, "testing")
				equal(t, "input tokens", r.Usage.InputTokens, 400)
				equal(t, "head", *r.HeadCommit, u.git("rev-parse", "belay/TASK-1"))
				equal(t, "receipts", len(r.Receipts), 2)
				equal(t, "last receipt", r.Receipts[1].Tool, "finish_task")
				equal(t, "issue", decode[issue.Issue](u.belay("issue", "show", "TASK-1", "--json")).Status, "done")

				u.belay("stop").want(0)
				must(t, filepath.WalkDir(string(u.home()), func(path string, entry os.DirEntry, err error) error {
					if data, _ := os.ReadFile(path); err == nil && entry.Type().IsRegular() && strings.Contains(string(data), key) {
						t.Errorf("%s holds the API key", path)
					}
					return err
				}))
			})
		})
	}
}

func TestFlagsHoldForOneTaskAndKeepTheAgentsInstructions(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.installCodex()
	u.env = append(u.env, "OPENAI_API_KEY=sk-invented-key")
	u.write(u.path("skills/once/SKILL.md"), "---\nname: once\ndescription: ONE-TASK-SKILL\n---\n")
	finish := []scripted.Step{scripted.CallTool("finish_task", `{"disposition":"done","summary":"ok"}`), scripted.Say("ok")}
	m := scripted.Start(t, slices.Concat(finish, finish, finish)...)
	u.belay("do", "first", "--agent", "codex", "--base-url", m.BaseURL(), "--model", "mock-model").want(0)
	agentID := *decode[issue.Issue](u.belay("issue", "show", "TASK-1", "--json")).AssigneeAgentID
	_, err := client.Send(t.Context(), u.api(), route.PutInstructions.At(agentID),
		org.InstructionsDraft{Files: map[string]string{"AGENTS.md": "PINNED-INSTRUCTION"}})
	must(t, err)

	// From here on, the key is not in the environment, so the stored one must be used.
	u.env = u.env[:len(u.env)-1]
	u.belay("do", "second", "--skill", u.path("skills/once")).want(0)
	u.belay("do", "third").want(0)

	second, third := m.Requests()[2].Text(), m.Requests()[4].Text()
	equal(t, "instructions with --skill", strings.Contains(second, "PINNED-INSTRUCTION"), true)
	equal(t, "the skill with --skill", strings.Contains(second, "ONE-TASK-SKILL"), true)
	equal(t, "instructions afterwards", strings.Contains(third, "PINNED-INSTRUCTION"), true)
	equal(t, "the skill afterwards", strings.Contains(third, "ONE-TASK-SKILL"), false)
}

func TestTasksStartedTogetherGetTheirOwnBranches(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, databaseURL string) {
		u := newUser(t, databaseURL)
		before := u.checkoutState()
		var tasks []*running
		for _, name := range []string{"a", "b", "c"} {
			tasks = append(tasks, u.start("do", "write "+name, "--json", "--", "sh", "-c", "echo "+name+" > "+name))
		}
		for i, name := range []string{"a", "b", "c"} {
			result := decode[map[string]string](tasks[i].wait().want(0))
			want := map[string]string{
				"issue": result["issue"], "runId": result["runId"], "contextDigest": result["contextDigest"],
				"status": "succeeded", "issueStatus": "done", "check": "not_run", "branch": "belay/" + result["issue"],
			}
			if diff := cmp.Diff(want, result); diff != "" || len(result["contextDigest"]) != 64 {
				t.Errorf("--json printed %v\n%s", result, diff)
			}
			equal(t, "the branch's changes", u.git("diff", "--name-only", "main", result["branch"]), name)
		}
		equal(t, "the checkout", u.checkoutState(), before)
	})
}

func TestAFollowUpContinuesTheBranchAndMergeBringsItHome(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.commit("agent.sh", "#!/bin/sh\ngrep -o 'word-[a-z]*' | tail -n 1 >> words\n")
	u.belay("do", "add word-one", "--", "./agent.sh").want(0)
	u.commit("mine.txt", "the person's own work\n")

	u.belay("do", "--issue", "task-1", "add word-two").want(0, "following up")
	u.belay("do", "--issue", "TASK-1", "use another agent", "--", "sh", "-c", "echo other >> words").want(0)

	diff := u.belay("issue", "diff", "TASK-1").want(0, "+word-one\n+word-two\n+other\n")
	equal(t, "the diff holds the person's commit", strings.Contains(diff.stdout, "mine.txt"), false)
	equal(t, "runs", len(decode[[]run.Run](u.belay("run", "list", "--json"))), 3)
	u.git("config", "merge.log", "true")
	u.belay("issue", "merge", "TASK-1").want(0)
	last := decode[run.Run](u.belay("run", "show", "TASK-1", "--json"))
	equal(t, "the merge's trailers", u.git("log", "-1", "--format=%(trailers)"), "Belay-Run: "+last.ID+"\nBelay-Context: "+*last.ContextDigest)
	equal(t, "merged words", u.git("show", "main:words"), "word-one\nword-two\nother")
	equal(t, "the merge's subject", u.git("log", "-1", "--format=%s"), "Merge TASK-1: add word-one")
}

func TestMergeRefusesWhatWouldLoseWork(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("do", "edit", "--", "sh", "-c", "echo agent >> README.md").want(0)
	u.commit("README.md", "person\n")
	before := u.checkoutState()
	u.belay("issue", "diff", "TASK-1").want(0, "conflicts with main in README.md", "+<<<<<<<")
	u.belay("issue", "merge", "TASK-1").wantOneLine(1, "conflicts with main in README.md", "belay do --issue TASK-1")
	equal(t, "the checkout", u.checkoutState(), before)
}

func TestTheExitStatusSaysHowTheTaskEnded(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("do", "review", "--", "belay", "tool", "finish_task", `{"disposition":"needs_review","summary":"Look."}`).
		want(3, "TASK-1 waits for you")
	u.belay("do", "block", "--", "belay", "tool", "block_task", `{"reason":"No access."}`).want(1, "TASK-2 is blocked")
	u.belay("do", "fail", "--", "sh", "-c", "exit 7").want(1, "Running again (retry)", "TASK-3 is blocked", "7")
	u.belay("do", "check", "--check", "echo not yet; exit 1", "--", "sh", "-c", ":").want(1, "not yet", "its check keeps failing")
	u.belay("do", "refused", "--mode", "ask", "--", "belay", "tool", "call_api",
		`{"operationId":"POST /api/companies/{companyId}/projects","body":{"name":"x"}}`).
		want(1, `"code":"read_only_mode"`)
}

func TestScriptsInTheCommandAreFoundWhereverTheyAre(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.commit("tools/committed.sh", "#!/bin/sh\necho committed > by\n")
	u.write("tools/untracked.sh", "#!/bin/sh\necho untracked > by\n")
	outside := u.write(u.path("elsewhere/outside.sh"), "echo outside > by\n")
	u.dir = filepath.Join(u.repo, "tools")
	for want, argv := range map[string][]string{"committed": {"./committed.sh"}, "untracked": {"./untracked.sh"}, "outside": {"sh", outside}} {
		result := decode[map[string]string](u.belay(append([]string{"do", want, "--json", "--"}, argv...)...).want(0))
		equal(t, "written by", u.git("show", result["branch"]+":by"), want)
	}
}

func TestWhatAnAgentPrintsCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	outputs := []outcome{
		u.belay("do", "title \x1b[2J", "--", "sh", "-c", `printf 'a\033]0;x\007b\302\233c\377\n'; `+
			`belay tool report_progress '{"body":"\u001b[31m\u009b"}' >/dev/null`).want(0, "a\uFFFD]0;x\uFFFDb\uFFFDc\uFFFD"),
		u.belay("run", "logs", "TASK-1").want(0), u.belay("run", "logs", "TASK-1", "--json").want(0),
		u.belay("issue", "show", "TASK-1").want(0), u.belay("issue", "show", "TASK-1", "--json").want(0), u.belay("issue", "list").want(0),
	}
	for _, o := range outputs {
		if strings.ContainsAny(o.stdout+o.stderr, "\x1b\a\u009b") {
			t.Errorf("belay %q let a control character through: %q", o.args, o.stdout)
		}
	}
}

func TestTheDemoNeedsNoAgentAndNoKey(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.dir = u.root
	shown := u.belay("demo").want(0, "shell script, not a model", "FAIL", "PASS", "DEMO-1 is done.").stdout
	u.belay("issue", "diff", "DEMO-1").want(0, `+echo "Hello, $1!"`)
	for _, u.dir = range []string{u.repo, u.root} {
		u.belay("issue", "merge", "DEMO-1").wantOneLine(1, "nothing was merged", "belongs to "+u.path("tmp"))
	}
	_, merge, _ := strings.Cut(shown, "\nMerge ")
	advised := u.command(filepath.Join(u.bin, "sh"), "-c", `belay() { "$0" "$@"; }; `+merge, binary)
	if output, err := advised.CombinedOutput(); err != nil || !strings.Contains(string(output), "greet.sh") {
		t.Errorf("%s: %v\n%s", merge, err, output)
	}
	u.belay("demo").want(0, "DEMO-2 is done.")

	// A program that is installed afterwards is found, though the demo's server is still there.
	u.dir, u.env[0] = u.repo, u.env[0]+":"+filepath.Dir(u.write(u.path("later/bin/newcomer"), "#!/bin/sh\n"))
	u.belay("do", "my own task", "--", "newcomer").want(0, "TASK-1 is done.")
}

func TestAVariantFollowsEverySettingOfItsAgent(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("agent", "add", "command", "--title", "Lead", "--", "false").want(0)
	variant := func() org.Agent {
		u.belay("do", "work", "--", "true").want(0)
		agents := decode[[]org.Agent](u.belay("agent", "list", "--json").want(0))
		equal(t, "the number of agents", len(agents), 2)
		return agents[1]
	}
	first := variant()
	equal(t, "wakeOnDemand", first.WakeOnDemand, true)
	equal(t, "the title", first.Title, "")
	u.belay("agent", "edit", "command", "--wake-on-demand=false").want(0)
	equal(t, "wakeOnDemand", variant().WakeOnDemand, false)
}
