//go:build integration

package e2e

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
)

// withExample puts the example team at the top of the user's repository.
func (u *user) withExample() *user {
	u.t.Helper()
	must(u.t, os.CopyFS(u.repo, os.DirFS("../../examples/team")))
	u.belay("apply").want(1, "belay.yaml:9: ", `belay company add "Example" --prefix EX`)
	u.belay("company", "add", "Example", "--prefix", "EX").want(0)
	add := u.command(binary, "secret", "add", "OPENAI_API_KEY")
	add.Stdin = strings.NewReader("invented-key")
	must(u.t, add.Run())
	return u
}

func (u *user) read(path string) string {
	u.t.Helper()
	text, err := os.ReadFile(filepath.Join(u.repo, path))
	must(u.t, err)
	return string(text)
}

func TestTheExampleTeamImplementsAndReviews(t *testing.T) {
	t.Parallel()
	approved := make(chan struct{})
	m := scripted.Start(t,
		scripted.Shell("echo 42 > answer.txt"),
		scripted.CallTool("report_progress", `{"body":"@reviewer I wrote the answer."}`),
		scripted.CallTool("finish_task", `{"disposition":"needs_review","summary":"It is 42."}`),
		scripted.Say("Over to review."),
		scripted.Shell("cat answer.txt"),
		scripted.Then(func(r *scripted.Request) scripted.Step {
			return scripted.CallTool("finish_task", `{"disposition":"done","summary":"Approved: `+strings.TrimSpace(r.LastOutput())+`"}`)
		}),
		scripted.Then(func(*scripted.Request) scripted.Step { close(approved); return scripted.Say("Reviewed.") }),
	)
	u := newUser(t, "")
	u.install("codex", testenv.Codex(t), "bash", "node")
	u.env = append(u.env, "HTTPS_PROXY="+m.URL)
	u.withExample().commit("test.sh", "grep -q 42 answer.txt\n")
	// The only change to the example is the model's address.
	u.write("belay.yaml",
		strings.Replace(u.read("belay.yaml"), "  provider: codex\n", "  provider: codex\n  model: scripted\n  baseUrl: "+m.BaseURL()+"\n", 1))

	u.belay("apply").want(0, "+ agent implementer", "+ agent reviewer", "Applied: 8 created, 0 updated.")
	u.belay("do", "find the answer", "--agent", "implementer").want(3, "Over to review.")
	select {
	case <-approved:
	case <-time.After(2 * time.Minute):
		t.Fatal("the reviewer never finished")
	}
	u.belay("run", "logs", "EX-1", "--follow").want(0, "Reviewed.")
	u.belay("issue", "show", "EX-1").want(0, "in_review", "Approved: 42")
	equal(t, "the answer", u.git("show", "belay/EX-1:answer.txt"), "42")
	for at, texts := range map[int][]string{0: {"# Implementer", "How to test a change"}, 4: {"# Reviewer", "How to review a branch"}} {
		for _, text := range texts {
			equal(t, "the model is told "+text, strings.Contains(m.Requests()[at].Text(), text), true)
		}
	}
	u.belay("apply", "--locked").want(0, "No changes.")
}

func TestApplyShowsItsPlanAndKeepsTheLock(t *testing.T) {
	t.Parallel()
	u := newUser(t, "").withExample()
	u.belay("apply", "--dry-run").want(0, "+ skill testing", "    skills: [reviewing, testing]", "Nothing was changed.")
	if _, err := os.Stat(filepath.Join(u.repo, "belay.lock")); err == nil {
		t.Error("a dry run wrote the lock")
	}
	equal(t, "the changes", len(decode[struct{ Changes []struct{} }](u.belay("apply", "--json").want(0)).Changes), 8)
	u.belay("project", "show", "app").want(0, u.repo)
	lock := u.read("belay.lock")

	u.write("belay.yaml", strings.Replace(u.read("belay.yaml"), "1800", "900", 1))
	u.write("skills/testing/more.md", "More")
	u.belay("apply", "--locked").want(1, "skill testing: the digest is")
	equal(t, "the lock after a refusal", u.read("belay.lock"), lock)
	u.belay("apply").want(0, "~ agent reviewer\n    timeoutSeconds: 1800 → 900\n", "~ skill testing", "0 created, 2 updated")
	u.belay("apply", "--locked", "--company", "EX").want(0, "No changes.")
	u.belay("apply", "--locked", "--update").want(2)
	u.belay("apply", "--schema").want(0, `"title": "belay.yaml"`)

	u.write("belay.yaml",
		strings.NewReplacer("skills/reviewing", "skills/reveiwing", "role: Reads", "roll: Reads").Replace(u.read("belay.yaml")))
	u.belay("apply").want(1,
		`belay.yaml:20: there is no skills/reveiwing; the nearest is "skills/reviewing"`, `belay.yaml:37: unknown key "roll"`)
}

func TestExportOverwritesNothingUnaskedAndAppliesOnAnotherMachine(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.write("team.yaml", "version: 1\ncompany: {name: Acme}\nskills: [{key: knots, folder: "+
		"k}]\nagents: [{name: Bo, skills: [knots], instructions: {folder: bo}}]\n")
	for path, text := range map[string]string{
		"k/SKILL.md": "---\nname: knots\ndescription: Ties.\n---\n", "k/pic.bin": "\xff\x00", "k/.env": "A=b", "bo/AGENTS.md": "Climb\r\n",
	} {
		u.write(path, text)
	}
	u.belay("apply", "team.yaml").want(0, "+ company Acme", ".env was left out")
	u.belay("export", "out").want(0)
	u.belay("export", "out").want(0)
	equal(t, "the exported lock", u.read("out/belay.lock"), u.read("team.lock"))

	for _, path := range []string{"out/agents/bo/AGENTS.md", "out/skills/knots/extra.md", "out/skills/knots/.env", "out/notes.md"} {
		u.write(path, "Mine")
	}
	u.belay("export", "out").wantOneLine(1, "(agents/bo/AGENTS.md, skills/knots/extra.md)", "--force")
	equal(t, "the edit", u.read("out/agents/bo/AGENTS.md"), "Mine")
	u.belay("export", "out", "--force").want(0)
	equal(t, "what is not the team's", u.read("out/notes.md")+u.read("out/skills/knots/.env"), "MineMine")

	server := newUser(t, "")
	url := server.start("serve", "--addr", "127.0.0.1:0", "--no-runner").await("Belay is serving at ")
	token, err := server.home().Read("operator.token")
	must(t, err)
	remote := *u
	remote.env = append(u.env[:len(u.env):len(u.env)], "BELAY_URL="+url, "BELAY_TOKEN="+token)
	remote.belay("apply", "out", "--locked").want(0, "Applied: 3 created")
	u.write("team.yaml", u.read("team.yaml")+"projects: [{name: app, repository: .}]\n")
	remote.belay("apply", "team.yaml").wantOneLine(1, "team.yaml:5: project app", "give a git URL")
}

func TestOneApplyInstallsAnNPMServerAndGrantsItsTools(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.env = append(append(u.env, testenv.NPMEnv(t)...), "PATH="+u.bin+":"+filepath.Dir(testenv.Node(t)))
	notes := filepath.Dir(u.write(u.path("notes", "knot.txt"), "a bowline"))
	u.write("belay.yaml", `version: 1
company: {name: Acme}
connectors:
  - name: files
    source: npm:@modelcontextprotocol/server-filesystem@2026.8.31
    allow: ["files.read:`+notes+`"]
    args: ["`+notes+`"]
connections: [{name: files, transport: local_stdio, connector: files}]
agents:
  - name: dev
    command: [sh, -c, 'belay tool "$(cat tool)" "$(cat arguments)"']
    grants: [{effect: include, connection: files, risk: read}]
`)
	u.belay("apply").want(0, "Applied: 4 created")
	u.callTool("files__read_text_file", `{"path":"`+notes+`/knot.txt"}`).want(0, "a bowline")
	u.belay("apply", "--locked").want(0, "No changes.")
	u.belay("export", "out").want(0)
	equal(t, "the exported lock", u.read("out/belay.lock"), u.read("belay.lock"))

	u.write("belay.yaml", strings.Replace(u.read("belay.yaml"), "2026.8.31", "2026.9.1", 1))
	u.belay("apply", "--locked").want(1, "connector files: its source is not in the lock")
}

func TestADryRunRunsNoInstallScript(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	mark := u.path("installed")
	u.write(u.path("source", "package", "cli.js"), "")
	u.write(u.path("source", "package", "package.json"),
		`{"name": "tool", "version": "1.0.0", "bin": "cli.js", "scripts": {"postinstall": "touch `+mark+`"}}`)
	tarball, err := exec.CommandContext(t.Context(), "tar", "-czf", "-", "-C", u.path("source"), "package").Output()
	must(t, err)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/tool" {
			_, _ = w.Write(tarball)
			return
		}
		sum := sha512.Sum512(tarball)
		_, _ = fmt.Fprintf(w,
			`{"name": "tool", "versions": {"1.0.0": {"name": "tool", "version": "1.0.0", "bin": "cli.js", "hasInstallScript": true,
			"dist": {"tarball": "http://%s/tool.tgz", "integrity": "sha512-%s"}}}}`, r.Host, base64.StdEncoding.EncodeToString(sum[:]))
	}))
	defer registry.Close()
	u.env = append(u.env, "PATH="+filepath.Dir(testenv.Node(t))+":/usr/bin:/bin", "npm_config_registry="+registry.URL)
	u.write(filepath.Join(u.repo, "belay.yaml"),
		"version: 1\ncompany: {name: Acme}\nconnectors: [{name: tool, source: 'npm:tool@1.0.0', allowScripts: true}]\n")

	plan, _, _ := strings.Cut(u.belay("apply", "--dry-run").want(0, "+ connector tool").stdout, "Dry run")
	if _, err := os.Stat(mark); err == nil {
		t.Fatal("the dry run ran the install script")
	}
	u.belay("apply").want(0, plan)
	_, err = os.Stat(mark)
	must(t, err)
}
