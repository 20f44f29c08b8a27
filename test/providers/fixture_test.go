//go:build integration

package providers

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/cli"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/testenv/servertest"
)

type M = servertest.M

const inventedKey = "sk-invented-0123456789"

// hostHome stands in for the home of the runner's user. It is filled with agent configuration that no run may load.
var hostHome string

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && ownAgents[os.Args[1]] != nil {
		if err := ownAgents[os.Args[1]](); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	// This binary is the runs' `belay`.
	if len(os.Args) > 1 && os.Args[1] == "tool" {
		os.Exit(cli.Main())
	}
	var err error
	if hostHome, err = os.MkdirTemp("", "belay-host-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(hostHome)
	for name, text := range planted("HOST") {
		path := filepath.Join(hostHome, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
			panic("cannot write " + path)
		}
	}
	_ = os.Setenv("HOME", hostHome)
	m.Run()
}

// ownAgents lists the agents that this test binary can act as, by their argument.
var ownAgents = map[string]func() error{"command-agent": commandAgent, "acp-agent": acpAgent}

// kind is one provider, with the program that the tests give it.
type kind struct {
	provider                             enum.Provider
	program, keyVariable, model, version string
	locate                               func(testing.TB) string
}

var (
	codex   = kind{"codex", "codex", "OPENAI_API_KEY", "scripted", "0.169.0", testenv.Codex}
	claude  = kind{"claude", "claude", "ANTHROPIC_API_KEY", "claude-sonnet-4-6", "2.1.328", testenv.Claude}
	gemini  = kind{"acp", "gemini", "GEMINI_API_KEY", "scripted", "0.61.0", testenv.Gemini}
	command = kind{"command", "agent", "GEMINI_API_KEY", "scripted", "", self}

	vendors   = []kind{codex, claude, gemini}
	everyKind = []kind{codex, claude, gemini, command}
)

func self(t testing.TB) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

func each(t *testing.T, kinds []kind, test func(*testing.T, kind)) {
	t.Parallel()
	for _, k := range kinds {
		t.Run(string(k.provider), func(t *testing.T) {
			t.Parallel()
			test(t, k)
		})
	}
}

// install makes a PATH whose only agent is the project's own, behind a script that first runs prelude.
func (k kind) install(t testing.TB, prelude string) (path string) {
	path = testenv.Path(t, "sh", "bash", "node", "env", "git", "cat", "head", "tr", "yes", "sleep", "readlink", "uname",
		"grep", "tee", "mkfifo", "rm", "touch", "ls")
	must(t, os.Symlink(k.locate(t), filepath.Join(path, "real-"+k.program)))
	must(t, os.WriteFile(filepath.Join(path, k.program), []byte("#!/bin/sh\n"+prelude+"\nexec real-"+k.program+` "$@"`+"\n"), 0o755))
	return path
}

func (k kind) baseURL(model *scripted.Server) string {
	if k.provider == "codex" {
		return model.BaseURL()
	}
	return model.URL
}

// variables returns the agent's environment. Its proxy setting keeps any other request of the program on loopback.
func variables(path string, model *scripted.Server) map[string]string {
	return map[string]string{"PATH": path, "HTTPS_PROXY": model.URL, "NO_PROXY": "127.0.0.1"}
}

// team is a server with one agent, Ada.
type team struct {
	*servertest.Server
	kind
	t     *testing.T
	acme  servertest.Company
	llm   *scripted.Server
	agent string
	env   M
}

func newTeam(t *testing.T, k kind, script ...scripted.Step) *team {
	return newTeamBehind(t, k, "", script...)
}

func newTeamBehind(t *testing.T, k kind, prelude string, script ...scripted.Step) *team {
	m := &team{kind: k, t: t, llm: scripted.Start(t, script...), env: M{k.keyVariable: M{"secret": "MODEL_KEY"}}}
	for name, value := range variables(k.install(t, prelude), m.llm) {
		m.env[name] = value
	}
	m.Server = servertest.Start(t, "")
	m.acme = m.Company("Acme")
	m.Post(m.acme.Path+"/secrets", M{"key": "MODEL_KEY", "value": inventedKey}).Created()
	fields := M{"provider": k.provider, "model": k.model, "baseUrl": k.baseURL(m.llm), "env": m.env}
	if k.provider == "command" {
		fields["command"] = []string{k.program, "command-agent"}
	}
	m.agent = m.acme.Agent("Ada", fields).ID()
	return m
}

func (m *team) change(fields M) { m.Patch("/api/agents/"+m.agent, fields).OK() }

func (m *team) instruct(text string) {
	m.Put("/api/agents/"+m.agent+"/instructions", M{"files": M{"AGENTS.md": text}}).OK()
}

func (m *team) giveSkill(agent, name, description string) {
	dir := filepath.Join(testenv.TempDir(m.t), name)
	servertest.WriteFile(m.t, filepath.Join(dir, "SKILL.md"), skillText(name, description))
	m.Post(m.acme.Path+"/skills/import", M{"source": dir}).Created()
	m.Put("/api/agents/"+agent+"/skills", []M{{"key": name}}).OK()
}

func skillText(name, description string) string {
	return "---\nname: " + name + "\ndescription: " + description + "\n---\nThe body of " + name + ".\n"
}

func (m *team) assign(fields M) {
	all := M{"assigneeAgentId": m.agent}
	maps.Copy(all, fields)
	m.acme.Issue("Rig the anchor", all)
}

// assignIn commits the files to a new repository, and assigns an issue of its project.
func (m *team) assignIn(files map[string]string, fields M) {
	all := M{"projectId": m.acme.Project("Crag", M{"repository": repositoryWith(m.t, files).Dir}).ID()}
	maps.Copy(all, fields)
	m.assign(all)
}

func repositoryWith(t *testing.T, files map[string]string) servertest.Repository {
	repository := servertest.NewRepository(t)
	for name, text := range files {
		servertest.WriteFile(t, filepath.Join(repository.Dir, name), text)
	}
	repository.Git("add", "--all", "--force")
	repository.Git("commit", "--quiet", "--allow-empty", "--message", "Set the agents up")
	return repository
}

// sent joins all that the model has received.
func sent(model *scripted.Server) string {
	var all strings.Builder
	for _, request := range model.Requests() {
		all.Write(request.Body)
	}
	return all.String()
}

func (m *team) comment(text string) {
	m.Post("/api/issues/ACME-1/comments", M{"body": text}).Created()
}

// runID waits for the nth run to exist, counting from 1.
func (m *team) runID(n int) string {
	m.t.Helper()
	var runs []servertest.JSON
	m.Await(fmt.Sprint("run ", n), func() bool {
		runs = m.acme.List("runs").Items()
		return len(runs) >= n
	})
	return runs[len(runs)-n].ID()
}

// ended is a run that has ended, with its events.
type ended struct {
	servertest.JSON
	events []servertest.JSON
}

func (m *team) run(n int, status string) (run ended) {
	m.t.Helper()
	for stream := m.Stream("/api/runs/" + m.runID(n) + "/events"); ; {
		message := stream.Next()
		if message.Event != "done" {
			run.events = append(run.events, message.JSON)
			continue
		}
		run.JSON = message.JSON
		if run.Text("status") != status {
			m.t.Fatalf("run %d is %s (%s), want %s; its events: %.4000s", n, run.Text("status"), run.Text("reason"), status, fmt.Sprint(run.events))
		}
		return run
	}
}

func (e ended) of(kinds ...string) []servertest.JSON {
	return slices.DeleteFunc(slices.Clone(e.events), func(event servertest.JSON) bool { return !slices.Contains(kinds, event.Text("kind")) })
}

// text joins the texts of the events of some kinds.
func (e ended) text(kinds ...string) string {
	var texts []string
	for _, event := range e.of(kinds...) {
		texts = append(texts, event.Text("text"))
	}
	return strings.Join(texts, "\n")
}

func (m *team) lastRequest() *scripted.Request {
	requests := m.llm.Requests()
	return requests[len(requests)-1]
}

// finishing is a script that ends with a report.
func finishing(steps ...scripted.Step) []scripted.Step {
	return append(steps, scripted.CallTool("finish_task", `{"disposition":"needs_review","summary":"Rigged."}`), scripted.Say("Off belay."))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantIn(t *testing.T, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s lacks %q: %.1500s", what, phrase, text)
		}
	}
}

func wantNotIn(t *testing.T, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if at := strings.Index(text, phrase); at >= 0 {
			t.Errorf("%s has %q: …%.300s", what, phrase, text[max(0, at-150):])
		}
	}
}
