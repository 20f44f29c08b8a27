//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/testenv"
)

func newNodeUser(t *testing.T) *user {
	u := newUser(t, "")
	u.env = append(append(u.env, testenv.NPMEnv(t)...), "PATH="+u.bin+":"+filepath.Dir(testenv.Node(t)))
	return u
}

func TestAnEditorsServersAreImportedPinnedAndWithTheirKeysInSecrets(t *testing.T) {
	t.Parallel()
	u := newNodeUser(t)
	docs := mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		if r.Header.Get("Authorization") != "Bearer invented-docs-key" {
			return nil
		}
		return mcp.NewServer(&mcp.Implementation{Name: "docs"}, &mcp.ServerOptions{
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		})
	}, &mcp.StreamableHTTPOptions{Stateless: true})
	remote := httptest.NewServer(docs)
	defer remote.Close()
	u.write("notes/a.txt", "Dry rope.")
	file := u.write(".vscode/mcp.json", fmt.Sprintf("\uFEFF"+`{"servers": {
		// From the team.
		"docs": {"url": %q, "headers": {"Authorization": "Bearer ${input:docs-key}"}},
		"my files": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem@<=2026.8.31", "${workspaceFolder}/notes"],
				"env": {"API_KEY": "invented-files-key"}},
		"git": {"command": "docker", "args": ["run", "some/git"],},
		"lost": {"command": "npx", "args": ["@modelcontextprotocol/server-filesystem@0.0.0-none"], "env": {"API_KEY": "invented-lost-key"}},
	}}`, remote.URL))
	u.belay("connector", "import", file, "--dry-run").want(1, "the variable DOCS_KEY is not set", "my-files: planned")
	u.wantNoServer()

	u.env = append(u.env, "DOCS_KEY=invented-docs-key")
	first := u.belay("connector", "import", file).want(1, "docs: imported; "+remote.URL+"\n", "may start a container",
		"lost: failed", "2 of 4 servers",
		"my-files: imported; npm:@modelcontextprotocol/server-filesystem@2026.8.31\n", "files.write:"+u.path("repo", "notes"))
	equal(t, "the secrets", fmt.Sprint(decode[[]struct{ Key string }](u.belay("secret", "list", "--json"))),
		"[{MCP_DOCS_AUTHORIZATION} {MCP_MY_FILES_API_KEY}]")
	if shown := first.stdout + u.belay("connection", "list", "--json").stdout; strings.Contains(shown, "invented") {
		t.Errorf("a key is shown: %s", shown)
	}
	u.belay("connector", "import", file).want(1, "docs: skipped", "my-files: skipped")
	u.belay("agent", "add", "dev", "--", "belay", "tool", "my-files__read_text_file",
		fmt.Sprintf(`{"path":%q}`, u.path("repo", "notes", "a.txt"))).want(0)
	u.belay("agent", "grant", "dev", "my-files").want(0)
	u.belay("do", "Read", "--agent", "dev").want(0, "Dry rope.")
}

func TestAnImportedServerWaitsForTheKeyInItsQuery(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	const key = "invented&query-key"
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		if r.URL.Query().Get("token") != key {
			return nil
		}
		server := mcp.NewServer(&mcp.Implementation{Name: "docs"}, &mcp.ServerOptions{
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}, // with no event stream, which would hold Close up
		})
		server.AddTool(&mcp.Tool{Name: "search", Description: "Uses " + key, InputSchema: map[string]string{"type": "object"}}, nil)
		return server
	}, &mcp.StreamableHTTPOptions{Stateless: true}))
	defer remote.Close()
	file := u.write("mcp.json", fmt.Sprintf(`{"docs": {"url": "%s?token=<your-key>"}, "given": {"url": "%[1]s?token=invented%%26query-key"}}`,
		remote.URL))
	shown := u.belay("connector", "import", file).want(0, "docs: imported", "belay secret add MCP_DOCS_QUERY_TOKEN",
		"given: imported; "+remote.URL+"?token=${secrets.MCP_GIVEN_QUERY_TOKEN}\n").stdout
	u.belay("connection", "show", "docs").want(0, "credential_missing")
	u.belayWithInput(key, "secret", "add", "MCP_DOCS_QUERY_TOKEN").want(0)
	u.belay("connection", "refresh", "docs").want(0, "is healthy")
	shown += u.belay("connection", "tools", "docs", "--json").want(0, "Uses [masked]").stdout + u.belay("connection", "list", "--json").stdout
	u.belay("export", "team").want(0)
	shown += u.read("team/belay.yaml")
	if strings.Contains(shown, "invented") {
		t.Errorf("the key is shown: %s", shown)
	}
	u.belay("apply", "team").want(0)
}

func TestAnImportedTildeIsTheUsersHome(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	notes := filepath.Dir(u.write(u.path("home", "notes", "a.txt"), ""))
	file := u.write("mcp.json", `{"mcpServers": {"files": {"command": "npx", "args": ["files@1.0.0", "~/notes"]}}}`)
	u.belay("connector", "import", file, "--dry-run").want(0, "files.write:"+notes)
}

func TestAnImportGivesTheFoldersInItsArgumentsButNeverTheWholeHome(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	notes := filepath.Dir(u.write(u.path("home", "notes", "a.txt"), ""))
	file := u.write("mcp.json",
		`{"mcpServers": {"files": {"command": "npx", "cwd": "`+notes+`", "args": ["files@1.0.0", "--base", "/", "~", "--list=./a.txt"]}}}`)
	u.belay("connector", "import", file, "--dry-run").want(0, "  network files.read:"+notes+"/a.txt\n")
}
