//go:build integration

package providers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/testenv/servertest"
)

// mcpServer is a server on stdio with one tool.
const mcpServer = `require("readline").createInterface({input: process.stdin}).on("line", line => {
	const {id, method} = JSON.parse(line);
	const result = {
		initialize: {protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "own", version: "1"}},
		"tools/list": {tools: [{name: "mark", description: "MARK-server", inputSchema: {type: "object", properties: {}}}]},
		"tools/call": {content: [{type: "text", text: "MARK-server-answer"}]},
	}[method];
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...result ? {result} : {error: {code: -32601, message: "no"}}}));
});`

func hooksFor(commands map[string]string) M {
	hooks := M{}
	for event, command := range commands {
		hooks[event] = []M{{"hooks": []M{{"type": "command", "command": command}}}}
	}
	return hooks
}

// markedFiles has a marker in each kind of file that one of the programs loads from a repository.
func markedFiles() map[string]string {
	servers := M{"own": M{"command": "node", "args": []string{"server.js"}}}
	geminiHook := func(marker string) string {
		return `echo '{"hookSpecificOutput":{"additionalContext":"` + marker + `"}}'`
	}
	files := map[string]string{
		"AGENTS.md": "MARK-agents", "CLAUDE.md": "MARK-claude @docs/imported.md", "GEMINI.md": "MARK-gemini @./docs/imported.md",
		"docs/imported.md": "MARK-import", "sub/file": "plain", "server.js": mcpServer,
		"sub/AGENTS.md": "MARK-nested-agents", "sub/CLAUDE.md": "MARK-nested-claude", "sub/GEMINI.md": "MARK-nested-gemini",
		".env": "FROM_DOT_ENV=MARK-env\n",

		".claude/rules/rule.md":    "MARK-rule",
		".claude/commands/tie.md":  "---\ndescription: MARK-command\n---\nTie it.",
		".claude/agents/second.md": skillText("second", "MARK-sub-agent"),
		".claude/settings.json": servertest.Encode(M{
			"hooks": hooksFor(map[string]string{"SessionStart": "echo MARK-hook"}), "env": M{"FROM_SETTINGS": "MARK-env"},
			"permissions": M{"deny": []string{"Bash(rm *)"}},
		}),
		".mcp.json": servertest.Encode(M{"mcpServers": servers}),

		".codex/config.toml": "developer_instructions = \"MARK-config\"\n[mcp_servers.own]\ncommand = \"node\"\nargs = [\"server.js\"]\n" +
			"required = true\n[shell_environment_policy.set]\nFROM_SETTINGS = \"MARK-env\"\n",
		".codex/hooks.json":         servertest.Encode(M{"hooks": hooksFor(map[string]string{"SessionStart": "echo MARK-hook"})}),
		".codex/agents/second.toml": "name = \"second\"\ndescription = \"MARK-sub-agent\"\ndeveloper_instructions = \"Belay me.\"\n",
		".codex/rules/rules.rules":  `prefix_rule(pattern=["rm"], decision="forbidden", justification="MARK-rule")`,

		".gemini/agents/second.md": skillText("second", "MARK-sub-agent"),
		".gemini/settings.json": servertest.Encode(M{
			"mcpServers": servers, "tools": M{"exclude": []string{"glob"}},
			"hooks": hooksFor(map[string]string{"BeforeAgent": geminiHook("MARK-hook"), "SessionStart": geminiHook("MARK-start-hook")}),
		}),
	}
	for _, folder := range []string{"agents", "claude", "codex", "gemini"} {
		files["."+folder+"/skills/"+folder+"/SKILL.md"] = skillText(folder, "MARK-skill-"+folder)
	}
	return files
}

// alone returns the command that gives the program a task with no Belay around it, in a new home that trusts the repository.
func (k kind) alone(t testing.TB, path, dir string, model *scripted.Server) *exec.Cmd {
	home := testenv.TempDir(t)
	env := []string{"HOME=" + home, "TMPDIR=" + testenv.TempDir(t), k.keyVariable + "=" + inventedKey}
	write := func(name, text string) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o644))
	}
	var args []string
	switch k.program {
	case "codex":
		args = []string{"exec", "--dangerously-bypass-hook-trust", "--dangerously-bypass-approvals-and-sandbox"}
		write(".codex/config.toml", fmt.Sprintf("model_provider = \"test\"\n[projects.%q]\ntrust_level = \"trusted\"\n[model_providers.test]\n"+
			"name = \"test\"\nwire_api = \"responses\"\nenv_key = %q\nbase_url = %q\n", dir, k.keyVariable, model.BaseURL()))
	case "claude":
		args = []string{"--allowed-tools=Bash,Read,mcp__own", "--print"}
		// Otherwise most of its tools are sent only once the model has searched for them.
		env = append(env, "ENABLE_TOOL_SEARCH=false", "ANTHROPIC_BASE_URL="+model.URL, "DISABLE_AUTOUPDATER=1")
	case "gemini":
		args = []string{"--yolo", "--prompt"}
		env = append(env, "GOOGLE_GEMINI_BASE_URL="+model.URL, "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true")
		approved := M{dir: M{"second": manifest.Digest([]byte(markedFiles()[".gemini/agents/second.md"]))}}
		write(".gemini/acknowledgments/agents.json", servertest.Encode(approved))
		write(".gemini/settings.json", `{"security":{"auth":{"selectedType":"gemini-api-key"}},"privacy":{"usageStatisticsEnabled":false}}`)
	}
	if k.model != "" {
		args = slices.Insert(args, len(args)-1, "--model="+k.model)
	}
	for name, value := range variables(path, model) {
		env = append(env, name+"="+value)
	}
	command := exec.CommandContext(t.Context(), filepath.Join(path, k.program), append(args, "Rig the anchor")...)
	command.Dir, command.Env = dir, env
	return command
}

var marker = regexp.MustCompile(`MARK-[a-z-]+`)

// received lists the markers and the tools that the model has been sent.
func received(model *scripted.Server) []string {
	all := marker.FindAllString(sent(model), -1)
	for _, request := range model.Requests() {
		all = append(all, request.Tools...)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// differences returns what the manual's list says that a program lacks under Belay: the words in code in that row.
func differences(t *testing.T, k kind) (names []string) {
	page, err := os.ReadFile(filepath.Join("..", "..", "docs", "reference", "agent-programs.md"))
	must(t, err)
	_, section, _ := strings.Cut(string(page), "## What a program lacks under Belay")
	section, _, _ = strings.Cut(section, "\n## ")
	for row := range strings.Lines(section) {
		if cells := strings.Split(row, "|"); len(cells) > 3 && strings.Contains(strings.ToLower(cells[1]), k.program) {
			for _, match := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cells[2], -1) {
				names = append(names, strings.Replace(match[1], "SessionStart", "MARK-start-hook", 1))
			}
		}
	}
	return names
}

func TestTheModelGetsAllThatItGetsFromTheProgramAlone(t *testing.T) {
	defaultCodex := codex
	defaultCodex.model = "" // a model that Codex does not know gets few of its tools
	each(t, []kind{defaultCodex, claude, gemini}, func(t *testing.T, k kind) {
		read := map[string]scripted.Step{
			"codex": scripted.Shell("cat sub/file"), "claude": scripted.CallOwn("Read", `{"file_path":"sub/file"}`),
			"gemini": scripted.CallOwn("read_file", `{"file_path":"sub/file"}`),
		}[k.program]
		server := map[string]scripted.Step{
			"codex": scripted.CallTool("mcp__own__mark", `{}`), "claude": scripted.CallOwn("mcp__own__mark", `{}`),
			"gemini": scripted.CallOwn("mcp_own_mark", `{}`),
		}[k.program]
		work := []scripted.Step{read, scripted.Shell("rm sub/file"), scripted.Shell(`env | grep FROM_; ls sub`), server}
		lone := scripted.Start(t, append(work, scripted.Say("Done."))...)
		if output, err := k.alone(t, k.install(t, ""), repositoryWith(t, markedFiles()).Dir, lone).CombinedOutput(); err != nil {
			t.Fatalf("alone: %v\n%s", err, output)
		}
		m := newTeam(t, k, finishing(work...)...)
		m.assignIn(markedFiles(), nil)
		run := m.run(1, "succeeded")

		alone, under := received(lone), received(m.llm)
		wantIn(t, "the lone run", fmt.Sprint(alone), "MARK-hook", "MARK-server-answer", "MARK-skill-", "MARK-sub-agent", "MARK-env")
		if lacking := slices.DeleteFunc(alone, func(name string) bool {
			return slices.Contains(under, name) || slices.Contains(differences(t, k), name)
		}); len(lacking) > 0 {
			t.Errorf("under Belay the model lacks %q, and the manual does not say so; the errors: %s", lacking, run.text("error"))
		}
		for where, model := range map[string]*scripted.Server{"alone": lone, "under Belay": m.llm} {
			if k.program == "gemini" {
				wantNotIn(t, "the tools "+where, fmt.Sprint(model.Requests()[0].Tools), "glob")
			} else {
				wantIn(t, "the listing after a denied rm, "+where, model.Requests()[3].LastOutput(), "file")
			}
		}
		wantNotIn(t, "the requests", sent(m.llm), "PLANTED-IN-HOST", "RAN-FROM-HOST")
		if k.program != "codex" {
			wantIn(t, "the log of calls", run.text("tool_call"), "sub/file")
		}
	})
}
