//go:build integration

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
)

// addCaller adds the agent dev, whose task makes the call that callTool names.
func (u *user) addCaller() {
	u.belay("agent", "add", "dev", "--", "sh", "-c", `belay tool "$(cat tool)" "$(cat arguments)" 2>&1; true`).want(0)
}

func (u *user) callTool(tool, arguments string) outcome {
	u.t.Helper()
	u.write("tool", tool)
	u.write("arguments", arguments)
	u.git("add", "tool", "arguments")
	u.git("commit", "--quiet", "--allow-empty", "-m", "Call "+tool)
	return u.belay("do", "call it", "--agent", "dev")
}

func TestAServerFromNPMBecomesAnAgentsToolsInTwoCommands(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.env = append(append(u.env, testenv.NPMEnv(t)...), "PATH="+u.bin+":"+filepath.Dir(testenv.Node(t)))
	notes := filepath.Dir(u.write(u.path("notes", "knot.txt"), "a bowline"))
	u.addCaller()
	u.belay("connector", "add",
		"npm:@modelcontextprotocol/server-filesystem@2026.8.31", "--name", "files", "--allow", "files.write:"+notes, "--", notes).
		want(0, "Installed the connector files at 2026.8.31", "is healthy")
	u.belay("agent", "grant", "dev", "files").want(0)
	u.callTool("files__read_text_file", `{"path":"`+notes+`/knot.txt"}`).want(0, "a bowline")
	u.belay("connector", "runtime", "list").want(0, "node127", testenv.Node(t))

	u.belay("connector", "rm", "files").want(0)
	u.belay("connection", "list").want(0, "No connections")
	left, _ := filepath.Glob(u.home().Path("connectors/*/*"))
	equal(t, "what is left", strings.Join(left, " "), "")
}

func TestCodexCallsTheReferenceServers(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.installCodex()
	u.env = append(append(u.env, testenv.NPMEnv(t)...), "PATH="+u.bin+":"+filepath.Dir(testenv.Node(t)), "OPENAI_API_KEY=invented")
	notes := u.path("notes")
	must(t, os.Mkdir(notes, 0o755))
	u.belay("connector", "add",
		"npm:@modelcontextprotocol/server-filesystem@2026.8.31", "--name", "files", "--allow", "files.write:"+notes, "--", notes).want(0)
	add := u.command(binary, "secret", "add", "TOKEN")
	add.Stdin = strings.NewReader("invented-connector-key")
	must(t, add.Run())
	u.belay("connector", "add", "npm:@modelcontextprotocol/server-everything@2026.8.31", "--name", "all", "--secret", "TOKEN=TOKEN").
		want(0, "is healthy")
	u.belay("agent", "add", "dev", "--provider", "codex").want(0)
	u.belay("agent", "grant", "dev", "files").want(0)
	u.belay("agent", "grant", "dev", "all").want(0)
	model := scripted.Start(t,
		scripted.CallTool("files__create_directory", `{"path":"`+notes+`/knots"}`), scripted.CallTool("all__get-env", `{}`),
		scripted.CallTool("finish_task", `{"disposition":"done","summary":"ok"}`), scripted.Say("ok"))
	u.belay("do", "Sort the notes", "--agent", "dev", "--model", "mock", "--base-url", model.BaseURL()).want(0)
	_, err := os.Stat(notes + "/knots")
	must(t, err)
	if env := model.Requests()[2].Outputs[1]; !strings.Contains(env, `TOKEN\": \"[masked]`) || strings.Contains(env, "invented") {
		t.Errorf("the model was told %s", env)
	}
}

func TestASignedConnectorIsUpgradedRepairedAndRunsOnAnAcceptedInterpreter(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	key := u.path("maker.key")
	public := strings.TrimSpace(u.belay("connector", "keygen", key).want(0, "ed25519:").stdout)
	u.belay("connector", "keygen", key).wantOneLine(1, "exists")
	release := func(version string) string {
		u.write(u.path(version, "cli.js"), "console.log('release "+version+" for ' + process.env.WHO)")
		return filepath.Dir(u.write(u.path(version, "belay-connector.yaml"),
			"key: knots\nversion: "+version+
				"\nruntime: {kind: node}\ncli: {entry: cli.js, commands: [{name: version, description: Its version, risk: read}]}\n"))
	}
	one, two := release("1.0.0"), release("2.0.0")

	// Use a copy of node, with a link to its libraries next to it, so that the test can modify the binary.
	binary, err := os.ReadFile(testenv.Node(t))
	must(t, err)
	node := u.write(u.path("node", "bin", "node"), string(binary))
	must(t, os.Symlink(filepath.Join(testenv.Node(t), "../../lib"), u.path("node", "lib")))
	must(t, os.Symlink(filepath.Join(testenv.Node(t), "../../ssl"), u.path("node", "ssl")))
	u.belay("connector", "runtime", "add", "own", node).want(0)

	u.belay("connector", "sign", one, "--key", key).want(0)
	u.belay("connector", "add", one).wantOneLine(1, "fits no trusted key")
	u.belay("connector", "trust", "add", "maker", public).want(0)
	u.belay("connector", "add", one, "--env", "WHO=ada").want(0)
	// The connection keeps its old name, so the next add cannot create its connection, and must remove the connector that it
	// has just installed.
	u.belay("connector", "edit", "knots", "--name", "renamed").want(0)
	u.belay("connector", "add", one).wantOneLine(1, "a connection named knots exists")
	u.belay("connector", "edit", "renamed", "--name", "knots").want(0)
	u.addCaller()
	u.belay("agent", "grant", "dev", "knots").want(0)
	call := func(says ...string) { t.Helper(); u.callTool("knots__version", "{}").want(0, says...) }

	u.belay("connector", "upgrade", "knots", two).wantOneLine(1, "has no signature")
	u.belay("connector", "sign", two, "--key", key).want(0)
	u.belay("connector", "upgrade", "knots", two).want(0, "2.0.0")
	u.belay("connector", "show", "knots").want(0, "maker", "version (read)", "1.0.0")
	call("release 2.0.0 for ada")

	u.belay("connector", "rollback", "knots").want(0, "1.0.0")
	installed, _ := filepath.Glob(u.home().Path("connectors/*/releases/*/main/cli.js"))
	for _, path := range installed {
		must(t, os.Remove(path))
	}
	call("connector_installation_drift", "belay connector repair knots")
	u.belay("connector", "repair", "knots").want(0)

	u.write(node, string(binary)+"upgraded")
	call("connector_runtime_error", "belay connector runtime accept own")
	u.belay("connector", "runtime", "accept", "own").want(0)
	call("release 1.0.0 for ada")
}

func TestASecretSettingIsNoPlainTextAndARefusedRemovalLosesNoConnection(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.write(u.path("knots", "run.sh"), "#!/bin/sh\n")
	source := filepath.Dir(u.write(u.path("knots", "belay-connector.yaml"),
		"key: knots\nversion: 1.0.0\nruntime: {kind: binary}\nsettings: [{name: "+
			"KEY, secret: true}]\ncli: {entry: run.sh, commands: [{name: tie, risk: read}]}\n"))
	u.belay("connector", "add", source, "--env", "KEY=invented-key").wantOneLine(1, "--secret KEY=KEY")
	u.belay("connector", "add", source).want(0)
	u.belay("connector", "show", "knots").want(0, "KEY (secret)")

	u.belay("user", "add", "Ada", "--email", "ada@example.com", "--role", "owner").want(0)
	ada := *u
	ada.env = append(slices.Clone(u.env), "BELAY_TOKEN="+strings.TrimSpace(u.belay("token", "add", "laptop", "--user", "Ada").want(0).stdout))
	ada.belay("connector", "rm", "knots").wantOneLine(1, "operator")
	u.belay("connection", "list").want(0, "knots")
	u.belay("connector", "rm", "knots").want(0, "Deleted")
	u.belay("connection", "list").want(0, "No connections")
}

func TestAnUpgradeKeepsTheChosenProgram(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	const described = `"name": "tool", "version": "1.0.0", "bin": {"a": "a.js", "b": "b.js"}`
	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	must(t, archive.AddFS(fstest.MapFS{
		"package/package.json": {Data: []byte("{" + described + "}"), Mode: 0o644}, "package/a.js": {Mode: 0o644}, "package/b.js": {Mode: 0o644},
	}))
	must(t, errors.Join(archive.Close(), zipped.Close()))
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/tool.tgz" {
			_, _ = w.Write(tarball.Bytes())
			return
		}
		sum := sha512.Sum512(tarball.Bytes())
		fmt.Fprintf(w, `{"name": "tool", "versions": {"1.0.0": {%s, "dist": {"tarball": "http://%s/tool.tgz", "integrity": "sha512-%s"}}}}`,
			described, r.Host, base64.StdEncoding.EncodeToString(sum[:]))
	}))
	defer registry.Close()
	u.env = append(u.env, "PATH="+u.bin+":"+filepath.Dir(testenv.Node(t)), "npm_config_registry="+registry.URL)
	u.belay("connector", "add", "npm:tool@1.0.0", "--no-connection").wantOneLine(1, "choose one with --bin")
	u.belay("connector", "add", "npm:tool@1.0.0", "--no-connection", "--bin", "b").want(0)
	u.belay("connector", "upgrade", "tool", "npm:tool@1.0.0").want(0)
	// A changed program would have been installed as a second release, so there is nothing to roll back to.
	u.belay("connector", "rollback", "tool").wantOneLine(1, "no other release")
}
