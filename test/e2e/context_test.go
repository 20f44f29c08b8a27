//go:build integration

package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
)

const planted = "PLANTED"

// withCodexModel is a user with the real Codex, and a model that finishes the given number of tasks.
func withCodexModel(t *testing.T, databaseURL string, tasks int) (*user, *scripted.Server) {
	u := newUser(t, databaseURL)
	u.installCodex()
	finish := []scripted.Step{scripted.CallTool("finish_task", `{"disposition":"done","summary":"ok"}`), scripted.Say("ok")}
	m := scripted.Start(t, slices.Repeat(finish, tasks)...)
	// The proxy variable keeps any other request of Codex on loopback.
	u.env = append(u.env, "OPENAI_API_KEY=sk-invented-key", "HTTPS_PROXY="+m.URL)
	return u, m
}

func (u *user) writeSkill(dir, description string) string {
	u.write(filepath.Join(dir, "SKILL.md"), "---\nname: "+filepath.Base(dir)+"\ndescription: "+description+"\n---\nBody.\n")
	return dir
}

// plant fills dir with every kind of configuration that Codex would load from it. Each hook or server in it leaves a file in
// the workspace if it is run.
func (u *user) plant(dir string) {
	const trace = "echo ran >" + planted
	u.writeSkill(filepath.Join(dir, ".codex/skills", filepath.Base(dir)+"-one"), planted)
	u.writeSkill(filepath.Join(dir, ".agents/skills", filepath.Base(dir)+"-two"), planted)
	u.write(filepath.Join(dir, ".codex/AGENTS.md"), planted)
	u.write(filepath.Join(dir, ".codex/config.toml"),
		fmt.Sprintf("instructions = %q\n[mcp_servers.%[1]s]\ncommand = \"sh\"\nargs = [\"-c\", %q]\n", planted, trace))
	u.write(filepath.Join(dir, ".codex/hooks.json"), `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"`+trace+`"}]}]}}`)
}

// hostHome describes everything in the user's home but Belay's own folder.
func (u *user) hostHome() map[string]string {
	found := map[string]string{}
	must(u.t, filepath.WalkDir(u.path("home"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if path == string(u.home()) {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err == nil {
			content, _ := os.ReadFile(path) // a folder has none
			found[path] = info.Mode().String() + string(content)
		}
		return err
	}))
	return found
}

// patchAssignee changes the agent of the first task.
func (u *user) patchAssignee(patch org.SettingsPatch) {
	u.t.Helper()
	id := *decode[issue.Issue](u.belay("issue", "show", "TASK-1", "--json")).AssigneeAgentID
	var body org.AgentPatch
	body.SettingsPatch = patch
	_, err := client.Send(u.t.Context(), u.api(), route.UpdateAgent.At(id), body)
	must(u.t, err)
}

func wantInRequest(t *testing.T, request *scripted.Request, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(request.Text(), text) {
			t.Errorf("the model's request lacks %q", text)
		}
	}
	if at := bytes.Index(request.Body, []byte(planted)); at >= 0 {
		t.Errorf("something planted reached the model: …%s", request.Body[max(0, at-200):at+len(planted)])
	}
}

func TestNothingFromTheHostOrAnotherAgentReachesTheModel(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, databaseURL string) {
		u, m := withCodexModel(t, databaseURL, 2)
		u.plant(u.path("home"))
		u.commit("AGENTS.md", "REPOSITORY-RULE")
		before := u.hostHome()
		model := []string{"--base-url", m.BaseURL(), "--model", "mock-model"}
		u.belay(append([]string{"do", "lead", "--agent", "other", "--skill", u.writeSkill(u.path("theirs"), planted)}, model...)...).want(0)
		u.instructions("set", "other", u.write(u.path("theirs.md"), planted)).want(0)
		equal(t, "the other agent has its skill", strings.Contains(m.Requests()[0].Text(), "theirs: "+planted), true)

		// On the same issue, so that it inherits the other agent's workspace.
		u.belay(append([]string{
			"do", "follow", "--issue", "TASK-1", "--agent", "ada", "--skill", u.writeSkill(u.path("mine"), "ASSIGNED"),
		}, model...)...).want(0)

		for _, request := range m.Requests()[2:] {
			wantInRequest(t, request, "mine: ASSIGNED", "REPOSITORY-RULE")
		}
		equal(t, "the traces of hooks and MCP servers", u.git("log", "--all", "--not", "main", "--name-only"), "")
		u.belay("stop").want(0)
		if diff := cmp.Diff(before, u.hostHome()); diff != "" {
			t.Errorf("the host's home changed (-before +after):\n%s", diff)
		}
	})
}

func TestAPreconfiguredAgentUsesTheHostsHomeAndPinsNoSkills(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, databaseURL string) {
		u, m := withCodexModel(t, databaseURL, 2)
		u.writeSkill(u.path("home/.codex/skills/own"), "THE-HOSTS-SKILL")
		u.commit("AGENTS.md", "REPOSITORY-RULE")
		u.belay("do", "first", "--agent", "ada", "--base-url", m.BaseURL(), "--model",
			"mock-model", "--skill", u.writeSkill(u.path("assigned"), planted)).want(0)
		u.patchAssignee(org.SettingsPatch{HostPatch: org.HostPatch{HomeMode: new(enum.HomePreconfigured)}})
		u.instructions("set", "ada", u.write(u.path("role.md"), "PINNED-INSTRUCTION")).want(0)

		u.belay("do", "second", "--agent", "ada").want(0, "not pinned: the agent is preconfigured", u.path("home/.codex"))

		wantInRequest(t, m.Requests()[3], "THE-HOSTS-SKILL", "PINNED-INSTRUCTION", "REPOSITORY-RULE")
		equal(t, "pinned skills", len(decode[shownRun](u.belay("run", "show", "TASK-2", "--json")).Context.Skills), 0)
		equal(t, "the traces of hooks and MCP servers", u.git("log", "--all", "--not", "main", "--name-only"), "")
	})
}

func TestAfterAKillTheRetryFindsItsNotesAndTheCommittedEntry(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, databaseURL string) {
		u := newUser(t, databaseURL)
		u.commit("agent.sh", `#!/bin/sh
cd "${BELAY_AGENT_DIR:-/absent}" || exit 0
test -e note && exec cat note AGENTS.md
echo KEPT-NOTE >note; echo STALE >AGENTS.md; echo written; exec sleep 600
`)
		server := u.start("serve", "--addr", "127.0.0.1:0")
		server.await("Belay is serving at ")
		u.belay("do", "first", "--agent", "ada", "--", "./agent.sh").want(0)
		u.patchAssignee(org.SettingsPatch{WorkingCopy: new(enum.WorkingCopyFiles)})
		u.instructions("set", "ada", u.write(u.path("AGENTS.md"), "COMMITTED\n")).want(0)
		task := u.start("do", "second", "--agent", "ada")
		task.await("written")
		must(t, task.cmd.Process.Kill())
		must(t, server.cmd.Process.Kill())
		task.wait()
		server.wait()

		u.belay("do", "--issue", "TASK-2", "go on").want(0, "KEPT-NOTE\nCOMMITTED\n")
		equal(t, "the instructions", u.instructions("show", "ada").want(0).stdout, "COMMITTED\n")
	})
}
