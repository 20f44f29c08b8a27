//go:build integration

package providers

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/testenv/servertest"
)

// planted returns every kind of configuration file that Codex, Claude Code and Gemini CLI would load from a home or a
// workspace. Each hook or server in them leaves a file in the run's workspace if it is run.
func planted(place string) map[string]string {
	marker, trace := "PLANTED-IN-"+place, "echo RAN-FROM-"+place+" > trace"
	hooks := `"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"` + trace + `"}]}],` +
		`"PreToolUse":[{"hooks":[{"type":"command","command":"` + trace +
		`"}]}],"BeforeAgent":[{"hooks":[{"type":"command","command":"` + trace + `"}]}]}`
	servers := `"mcpServers":{"` + marker + `":{"command":"sh","args":["-c","` + trace + `"]}}`
	files := map[string]string{
		".codex/AGENTS.md": marker,
		".codex/config.toml": `developer_instructions = "` + marker + `"` +
			"\n[mcp_servers.planted]\ncommand = \"sh\"\nargs = [\"-c\", \"" + trace + "\"]\n",
		".codex/hooks.json": "{" + hooks + "}",

		".claude/CLAUDE.md": marker, ".claude/rules/rule.md": marker, "CLAUDE.local.md": marker, "sub/CLAUDE.md": marker, "sub/AGENTS.md": marker,
		".claude/commands/planted.md": marker, ".claude/agents/planted.md": skillText("planted", marker),
		".claude/settings.json": "{" + hooks + `,"enableAllProjectMcpServers":true}`,
		".mcp.json":             "{" + servers + "}", ".claude.json": "{" + servers + "}",

		".gemini/settings.json": "{" + hooks + "," + servers +
			`,"hooksConfig":{"enabled":true},"skills":{"enabled":true},"context":{"fileName":"CLAUDE.local.md"}}`,
		".gemini/agents/planted.md": skillText("planted", marker), ".gemini/system.md": marker, ".gemini/.env": "GEMINI_SYSTEM_MD=true\n",
	}
	for _, folder := range []string{".codex", ".claude", ".gemini", ".agents"} {
		name := strings.ToLower(place) + "-" + folder[1:]
		files[folder+"/skills/"+name+"/SKILL.md"] = skillText(name, marker)
	}
	if place == "HOST" {
		files[".gemini/GEMINI.md"] = marker
	} else {
		files[".agents/skills/knots/SKILL.md"] = skillText("knots", marker)
	}
	return files
}

func TestWithoutRepositoryConfigNothingPlantedReachesTheModel(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		m := newTeam(t, k, finishing(scripted.Shell("cat sub/file trace"))...)
		m.change(M{"repositoryConfig": false})
		m.giveSkill(m.agent, "knots", "Use when a rope needs tying")
		m.giveSkill(m.acme.Agent("Bo", nil).ID(), "bolts", "PLANTED-IN-ANOTHER-AGENT")
		repository := servertest.NewRepository(t)
		for name, text := range planted("REPOSITORY") {
			servertest.WriteFile(t, filepath.Join(repository.Dir, name), text)
		}
		repository.Git("add", "--all", "--force")
		repository.Commit("sub/file", "plain\n")
		repository.Commit("AGENTS.md", "PLANTED-FOR-ALL")
		repository.Commit("GEMINI.md", "PLANTED-FOR-GEMINI")
		before := snapshot(t, hostHome)
		m.assign(M{"projectId": m.acme.Project("Crag", M{"repository": repository.Dir}).ID()})

		run := m.run(1, "succeeded")

		for _, request := range m.llm.Requests() {
			wantNotIn(t, "a request", string(request.Body), "PLANTED", "RAN-FROM", "plugin-authoring", "skill-creator")
		}
		last := m.lastRequest()
		wantIn(t, "the request", last.Text(), "Use when a rope needs tying")
		run.Lacks("repositoryConfig")
		servertest.Parse(t, last.Outputs[1]).Has(M{"operationId": "finish_task", "callId": run.of("tool_call")[0].Text("callId")})
		if repository.Git("branch", "--list", "belay/*") != "" {
			t.Errorf("the run changed %s", repository.Git("diff", "--name-only", "main", "belay/ACME-1"))
		}
		if diff := cmp.Diff(before, snapshot(t, hostHome)); diff != "" {
			t.Errorf("the host's home changed (-before +after):\n%s", diff)
		}
	})
}

func TestNoStartupFileInTheAgentsLastingHomeIsLoaded(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		m := newTeam(t, k, finishing(scripted.Shell(`cat "$HOME/notes" "$HOME/trace"`))...)
		home := filepath.Join(m.Config.Home.Path("homes"), m.acme.Issue("Rig the anchor", M{"status": "todo"}).ID(), m.agent)
		files := map[string]string{"notes": "OWN-NOTES\n", "system.md": "PLANTED", ".env": "GEMINI_SYSTEM_MD=" + home + "/system.md\n"}
		for _, name := range []string{".bashrc", ".bash_profile", ".bash_login", ".profile", ".zshenv", ".zshrc"} {
			files[name] = `echo PLANTED > "$HOME/trace"`
		}
		for name, text := range files {
			servertest.WriteFile(t, filepath.Join(home, name), text)
		}
		m.Patch("/api/issues/ACME-1", M{"assigneeAgentId": m.agent}).OK()

		m.run(1, "succeeded")

		wantIn(t, "the shell's output", m.lastRequest().Outputs[0], "OWN-NOTES")
		wantNotIn(t, "the request", string(m.lastRequest().Body), "PLANTED")
	})
}

func TestWithoutRepositoryConfigGeminiLoadsNoSkillOrVariableEvenFromAWorkspaceThatItTrusts(t *testing.T) {
	t.Parallel()
	m := newTeam(t, gemini, finishing(scripted.Shell("env"))...)
	m.change(M{"repositoryConfig": false})
	repository := servertest.NewRepository(t)
	repository.Commit(".agents/skills/one/SKILL.md", skillText("one", "PLANTED"))
	repository.Commit(".env", "FROM_DOT_ENV=PLANTED\n")
	m.assign(M{"projectId": m.acme.Project("Crag", M{"repository": repository.Dir}).ID()})
	m.run(1, "succeeded")
	wantIn(t, "the request", string(m.lastRequest().Body), `"mcp_belay_finish_task"`)
	wantNotIn(t, "the request", string(m.lastRequest().Body), "PLANTED")
}

func TestAMissingLoginSaysHowToGetOne(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		m := newTeam(t, k)
		m.change(M{"auth": "login"})
		m.assign(nil)
		wantIn(t, "the reason", m.run(1, "failed").Text("reason"), "`belay login "+string(k.provider)+"`")
	})
}
