//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/connector/oauth/oauthtest"
	"github.com/belay/belay/internal/testenv"
)

// pythonServer is an MCP server whose one tool answers with a word from a dependency, and the server's arguments.
const pythonServer = `import json, sys, word
def main():
    for line in sys.stdin:
        m = json.loads(line)
        if "id" in m:
            print(json.dumps({"jsonrpc": "2.0", "id": m["id"], "result": {
                "protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                "tools": [{"name": "say", "annotations": {"readOnlyHint": True}}],
                "content": [{"type": "text", "text": " ".join([word.text, *sys.argv[1:]])}]}}), flush=True)
`

func newPythonUser(t *testing.T, index *testenv.PythonIndex) *user {
	u := newUser(t, "")
	python, err := exec.Command(testenv.Program(t, "python3"), "-c", "import sys; print(sys.executable, end='')").Output()
	must(t, err)
	must(t, os.Symlink(string(python), filepath.Join(u.bin, "python3")))
	must(t, os.Symlink(testenv.UV(t), filepath.Join(u.bin, "uv")))
	u.env = append(u.env, index.Env()...)
	return u
}

func (u *user) callsTool(connection, tool, arguments string) outcome {
	agent := "calls-" + tool
	u.belay("agent", "add", agent, "--", "belay", "tool", connection+"__"+tool, arguments).want(0)
	u.belay("agent", "grant", agent, connection).want(0)
	return u.belay("do", "Call", "--agent", agent)
}

func TestTheUsualSettingsAreImportedAndASecondMachineGetsTheLockedDependencies(t *testing.T) {
	t.Parallel()
	index := testenv.NewPythonIndex(t)
	publishWord := func(version, text string) {
		index.Publish(testenv.Wheel{Name: "word", Version: version, Files: map[string]string{"word.py": "text = '" + text + "'"}})
	}
	publishWord("1.0", "bowline")
	index.Publish(testenv.Wheel{
		Name: "knots", Version: "1.0", Requires: []string{"word"}, Programs: []string{"knots = knots:main"},
		Files: map[string]string{"knots.py": pythonServer},
	})
	u := newPythonUser(t, index)
	u.write(u.path("home", ".codex", "config.toml"), "[mcp_servers.knots]\ncommand = 'uvx'\nargs = ['knots', '--token', 'invented-key']\n")
	u.write(u.path("home", ".cursor", "mcp.json"), "{\n oops")
	u.write("tools/requirements.txt", "word")
	u.write("tools/server.py", pythonServer+"main()")
	u.write(".mcp.json", `{"own": {"command": "python", "args": ["tools/server.py"]}}`)
	u.write(".cursor/mcp.json", `{"mcpServers": {"own": {"command": "python3", "args": ["./tools/server.py"]}}}`)
	u.belay("connector", "import").want(1, "knots: planned; pypi:knots\n", "config.toml:1", "mcp.json:2: it is not JSON",
		"own: planned", "own: skipped; it is the same as at", "--yes")
	u.wantNoServer()
	u.belay("connector", "import", "--yes").want(1, "knots: imported; pypi:knots@1.0\n",
		"own: imported; "+u.path("repo", "tools", "server.py\n"))
	u.callsTool("knots", "say", "{}").want(0, "bowline --token [masked]")
	team := u.path("team")
	u.belay("export", team).want(0)
	file := filepath.Join(team, "belay.yaml")

	publishWord("1.1", "hitch")
	second := newPythonUser(t, index)
	lock := func() string {
		text, err := os.ReadFile(filepath.Join(team, "belay.lock"))
		must(t, err)
		return string(text)
	}
	before := lock()
	text, err := os.ReadFile(file)
	must(t, err)
	_, connectors, _ := strings.Cut(string(text), "\nconnectors:")
	connectors, _, _ = strings.Cut(connectors, "\nconnections:")
	second.write(file, "version: 1\ncompany: {name: Second}\nconnectors:"+strings.Replace(connectors, "knots@1.0", "knots", 1)+"\n")
	for _, step := range []struct {
		flags  []string
		locked string
	}{{nil, "word==1.0"}, {[]string{"--locked"}, "word==1.0"}, {[]string{"--update"}, "word==1.1"}} {
		if step.flags == nil {
			second.write(filepath.Join(team, "belay.lock"), strings.Replace(before, "source: pypi:knots@1.0", "source: pypi:knots", 1))
		}
		second.belay(append([]string{"apply", file}, step.flags...)...).want(0)
		equal(t, fmt.Sprint("the connectors locked at ", step.locked, " after ", step.flags), strings.Count(lock(), step.locked), 2)
	}
}

func TestTheImportedMemoryServerKeepsItsGraph(t *testing.T) {
	t.Parallel()
	u := newNodeUser(t)
	file := u.write(".mcp.json", `{"memory": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-memory@2026.8.31"]}}`)
	u.belay("connector", "import", file).want(0, "memory: imported")
	u.callsTool("memory", "create_entities", `{"entities": [{"name": "Bowline", "entityType": "knot", "observations": []}]}`).want(0)
	u.belay("stop").want(0)
	u.callsTool("memory", "read_graph", "{}").want(0, "Bowline")
}

func TestAnImportedServerThatWantsOAuthSignsInAtTheSameAddressAfterARestart(t *testing.T) {
	t.Parallel()
	u, issuer := newUser(t, ""), oauthtest.New(t)
	remote := httptest.NewServer(issuer.Protect(mcp.NewSSEHandler(func(*http.Request) *mcp.Server {
		return mcp.NewServer(&mcp.Implementation{Name: "docs"}, &mcp.ServerOptions{
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		})
	}, nil)))
	defer remote.Close()
	defer remote.CloseClientConnections()
	file := u.write(".mcp.json", fmt.Sprintf(`{"docs": {"command": "npx", "args": ["mcp-remote", "%s/sse"]}}`, remote.URL))
	u.belay("connector", "import", file).want(0, "it signs in by OAuth")
	var redirects []string
	for range 2 {
		login := u.start("connection", "login", "docs")
		page := issuer.URL + login.await(issuer.URL)
		parsed, err := url.Parse(page)
		must(t, err)
		redirects = append(redirects, parsed.Query().Get("redirect_uri"))
		back, err := http.NewRequestWithContext(t.Context(), http.MethodGet, issuer.Approve(t, page).String(), nil)
		must(t, err)
		response, err := http.DefaultClient.Do(back)
		must(t, err)
		must(t, response.Body.Close())
		login.wait().want(0)
		u.belay("connection", "refresh", "docs").want(0, "is healthy")
		u.belay("stop").want(0)
	}
	equal(t, "the redirect address", redirects[1], redirects[0])
}
