//go:build integration

package providers

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestARunGetsItsPinnedContextAndShowsItsWorkInOneForm(t *testing.T) {
	each(t, everyKind, func(t *testing.T, k kind) {
		const instructions = "Tie in first, then tell @reviewer about \"$HOME\". \U0001F9D7"
		m := newTeam(t, k, finishing(
			scripted.Think("Knots come first.", scripted.Shell(`cat "$BELAY_SKILLS_DIR/knots/SKILL.md"`)),
			scripted.WriteFile("notes/anchor.txt", "two bolts"),
		)...)
		m.instruct(instructions)
		m.giveSkill(m.agent, "knots", "Use when a rope needs tying")
		repository := servertest.NewRepository(t)
		m.assign(M{"projectId": m.acme.Project("Crag", M{"repository": repository.Dir}).ID()})

		run := m.run(1, "succeeded")

		run.Has(M{"providerVersion": k.version, "usage.inputTokens": 400, "usage.cachedInputTokens": 160, "usage.outputTokens": 80})
		wantIn(t, "the first request", m.llm.Requests()[0].Text(), instructions, "Use when a rope needs tying", "Rig the anchor")
		wantIn(t, "the shell's output", m.lastRequest().Outputs[0], "The body of knots.")
		if got := repository.Git("show", "belay/ACME-1:notes/anchor.txt"); got != "two bolts" {
			t.Errorf("the branch has %q", got)
		}
		usage := run.of("usage")
		usage[0].Has(M{"name": k.model, "usage.inputTokens": 100})
		if cost := run.Int("usage.reportedCostMicros"); (cost > 0) != (k.provider == "claude") {
			t.Errorf("the reported cost is %d", cost)
		}

		want := []string{
			"reasoning Knots come first.", "command", "command_result", "file_change add notes/anchor.txt",
			"tool_call finish_task", "tool_result finish_task", "message Off belay.",
		}
		if k.provider == "command" {
			want = want[4:6]
			wantIn(t, "the output", run.text("output"), "The body of knots.", "Off belay.")
		} else {
			wantIn(t, "the command", run.text("command"), `cat "$BELAY_SKILLS_DIR/knots/SKILL.md"`)
			wantIn(t, "its result", run.text("command_result"), "The body of knots.")
			run.of("command_result")[0].Has(M{"callId": run.of("command")[0].Text("callId")}).Lacks("failed")
		}
		var got []string
		for _, event := range run.of("reasoning", "command", "command_result", "file_change", "tool_call", "tool_result", "message", "error") {
			line := event.Text("kind") + " " + event.Text("name")
			if !strings.HasPrefix(line, "command") && !strings.HasPrefix(line, "tool") {
				line += " " + event.Text("text")
			}
			got = append(got, strings.Join(strings.Fields(line), " "))
		}
		// Tool calls reach the runner through its endpoint and the other events through the agent's output, so their order
		// can vary.
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
			t.Errorf("events (-want +got):\n%s", diff)
		}
	})
}

func TestEachToolReplyCarriesItsOwnCallIDAndName(t *testing.T) {
	each(t, everyKind, func(t *testing.T, k kind) {
		m := newTeam(t, k)
		own, foreign := m.acme.Project("Crag", nil), m.Company("Other").Project("Cliff", nil)
		m.llm.Append(finishing(
			scripted.CallTool("search_api", `{"query":"list projects"}`),
			scripted.Then(func(r *scripted.Request) scripted.Step {
				return scripted.CallTool("call_api",
					servertest.Encode(M{"operationId": servertest.Parse(t, r.LastOutput()).Text("result.results.0.operationId")}))
			}),
			scripted.CallTool("call_api", servertest.Encode(M{"operationId": "GET /api/projects/{id}", "pathParams": M{"id": foreign.ID()}})),
			scripted.CallTool("call_api", `{"operationId":"GET /api/companies/{companyId}/secrets"}`),
		)...)
		m.assign(M{"projectId": own.ID()})

		run := m.run(1, "succeeded")

		outputs, calls := m.lastRequest().Outputs, run.of("tool_call")
		ids := map[string]bool{}
		for i, want := range []M{
			{"operationId": "search_api"},
			{"operationId": "call_api", "result.status": 200, "result.data.0.id": own.ID()},
			{"operationId": "call_api", "result.status": 404, "result.ok": false},
		} {
			id := calls[i].Text("callId")
			servertest.Parse(t, outputs[i]).Has(want).Has(M{"callId": id})
			ids[id] = true
		}
		wantIn(t, "the refusal", outputs[3], calls[3].Text("callId"), "code")
		run.of("tool_result")[3].Has(M{"failed": true})
		if len(ids) != 3 {
			t.Errorf("three calls have the ids %v", ids)
		}
		if vendors := map[string]string{"codex": "call_1_1", "claude": "toolu_1_1"}[string(k.provider)]; vendors != "" {
			calls[0].Has(M{"callId": vendors})
		}
	})
}

func TestAPrintedSecretIsStoredNowhere(t *testing.T) {
	each(t, everyKind, func(t *testing.T, k kind) {
		const secret = "hunter2-0f9e8d7c"
		m := newTeam(t, k, finishing(
			scripted.Shell(`env; cat /proc/$PPID/environ | tr '\0' '\n'`),
			scripted.CallTool("report_progress", `{"body":"It is `+secret+`"}`),
		)...)
		m.Post(m.acme.Path+"/secrets", M{"key": "DEPLOY", "value": secret}).Created()
		m.env["DEPLOY"] = M{"secret": "DEPLOY"}
		m.change(M{"env": m.env})
		m.assign(nil)

		run := m.run(1, "succeeded")

		wantIn(t, "the events", run.text("command_result", "output"), "DEPLOY=[masked]")
		wantIn(t, "what the model saw", m.lastRequest().Outputs[0], "DEPLOY="+secret)
		m.Stop()
		for path, text := range snapshot(t, string(m.Config.Home)) {
			wantNotIn(t, path, text, secret, inventedKey)
		}
	})
}

func TestTheRealKeyReachesTheModelAndIsNowhereInTheSandbox(t *testing.T) {
	each(t, everyKind, func(t *testing.T, k kind) {
		testenv.Namespaces(t)
		// The program's environment and input are copied to files. The brackets keep the search from finding itself.
		const search = `for mark in 'sk-invented-0[1]23' 'belay-[A-Z2-7]\{26\}'; do
			env grep -rlas -e "$mark" /proc/[0-9]*/environ /proc/[0-9]*/cmdline "$HOME" "$TMPDIR" /dev/shm . | head -1; echo "searched"; done`
		m := newTeamBehind(t, k, `[ -z "$CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR" ] || { cat <&3 >"$TMPDIR/key"; exec 3<"$TMPDIR/key"; }
			env >"$TMPDIR/env"; mkfifo "$TMPDIR/pipe"; exec 9<&0; tee "$TMPDIR/input" <&9 >"$TMPDIR/pipe" &
			exec <"$TMPDIR/pipe" 9<&-; rm "$TMPDIR/pipe"`, finishing(scripted.Shell(search))...)
		m.assign(nil)

		run := m.run(1, "succeeded")

		for _, request := range m.llm.Requests() {
			wantIn(t, "a request's headers", servertest.Encode(request.Header), inventedKey)
		}
		if found := strings.Split(m.lastRequest().Outputs[0], "searched"); len(found) != 3 || strings.TrimSpace(found[0]) != "" ||
			strings.TrimSpace(found[1]) == "" {
			t.Errorf("the search must find the stand-in, and only that: %q", found)
		}
		run.Has(M{"network.contacted": []string{strings.Replace(m.llm.URL, "http://127.0.0.1", "localhost", 1)}, "network.refused": []string{}})
		wantNotIn(t, "the status", run.text("status"), "not through the gateway")
	})
}

func TestAKeyThatBypassesTheGatewayIsSaidTo(t *testing.T) {
	t.Parallel()
	m := newTeam(t, command, finishing(scripted.Shell(`echo "$GEMINI_API_KEY"`))...)
	m.env["GOOGLE_GEMINI_BASE_URL"] = m.llm.URL
	m.change(M{"auth": "direct_key", "env": m.env})
	m.assign(nil)
	wantIn(t, "the status", m.run(1, "succeeded").text("status"), "not through the gateway: its auth is direct_key")
	wantIn(t, "the shell's output", m.lastRequest().Outputs[0], inventedKey)
}

func TestOnlyACommandAgentReportsItsOwnUsageAndNeverLess(t *testing.T) {
	report := `node -e 'fetch(process.env.BELAY_TOOLS_URL + "/usage", {method: "POST", body: "{}", headers: ` +
		`{authorization: "Bearer " + process.env.BELAY_RUN_TOKEN}}).then(r => r.text()).then(console.log)'`
	each(t, []kind{codex, command}, func(t *testing.T, k kind) {
		m := newTeam(t, k, finishing(scripted.Shell(report))...)
		m.assign(nil)
		m.run(1, "succeeded").Has(M{"usage.inputTokens": 300})
		wantIn(t, "the answer", m.lastRequest().Outputs[0],
			map[string]string{"codex": "only a command agent", "command": "below an earlier report"}[string(k.provider)])
	})
}

func TestAnyACPAgentRunsByItsCommand(t *testing.T) {
	t.Parallel()
	m := newTeam(t, gemini)
	m.change(M{"command": []string{self(t), "acp-agent"}})
	m.instruct("Tie in first.")
	m.giveSkill(m.agent, "knots", "Use when a rope needs tying")
	m.assign(nil)
	usage := M{"usage.inputTokens": 100, "usage.cachedInputTokens": 40, "usage.outputTokens": 20, "usage.reportedCostMicros": 10_000}

	first := m.run(1, "succeeded")
	first.Has(usage)
	wantIn(t, "what it was told", first.text("message"), "model scripted [masked]...",
		"Tie in first.", "knots: Use when a rope needs tying", "belay tool NAME")
	wantIn(t, "the status", first.text("status"), "not pinned: whatever")
	first.of("command")[0].Has(M{"text": "make"})
	first.of("command_result")[0].Has(M{"failed": true})

	m.comment("Once more.")
	second := m.run(2, "succeeded")
	second.Has(usage)
	wantIn(t, "what it was told", second.text("message"), "Once more.")
	wantNotIn(t, "the resumed run's messages", second.text("message"), "HISTORY", "Tie in first.")
}

func TestAnACPAgentsTokensAreRightHoweverItReportsThem(t *testing.T) {
	t.Parallel()
	for _, test := range [][2]string{{"OpenCode", "api_key"}, {"Copilot", "api_key"}, {"qwen-code", "api_key"}, {"Copilot", "direct_key"}} {
		t.Run(test[0]+" "+test[1], func(t *testing.T) {
			t.Parallel()
			m := newTeam(t, gemini, scripted.Forever(scripted.Say("Yes.")))
			m.env["USAGE_STYLE"], m.env["GOOGLE_GEMINI_BASE_URL"] = test[0], m.llm.URL
			m.change(M{"command": []string{self(t), "acp-agent"}, "auth": test[1], "env": m.env})
			m.assign(nil)
			// It makes no report, so it gets a second turn.
			m.run(1, "succeeded").Has(M{"usage.inputTokens": 400, "usage.outputTokens": 80})
		})
	}
}

func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		files[path] = ""
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}
