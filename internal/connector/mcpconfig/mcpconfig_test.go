package mcpconfig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// desk is a machine with a home folder, and a project beside it as the working directory.
type desk struct {
	*testing.T
	Machine
	root string
}

func newDesk(t *testing.T, files map[string]string) desk {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"DOCS_KEY": "invented", "PATH": root + "/bin"}
	d := desk{t, Machine{
		Dir: root + "/app", Home: root + "/home", BelayHome: root + "/srv/belay",
		Lookup: func(name string) (string, bool) {
			value, set := env[name]
			return value, set
		},
	}, root}
	d.write("app/.git/HEAD", "")
	d.write("home/.profile", "")
	for name, text := range files {
		d.write(name, text)
	}
	return d
}

func (d desk) write(name, text string) string {
	path := filepath.Join(d.root, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		d.Fatal(err)
	}
	return path
}

// describe saves a file and returns a line for each of its servers, with only what its plan sets.
func (d desk) describe(name, text string) string {
	servers, err := d.Read(d.write(name, text))
	if err != nil {
		return strings.ReplaceAll(err.Error(), d.root, "")
	}
	var lines []string
	for _, s := range servers {
		line := fmt.Sprintf("%d %s: %s", s.Line, s.Name, s.Skipped)
		if p, err := d.Plan(s); s.Skipped == "" && err != nil {
			line += err.Error()
		} else if s.Skipped == "" {
			allow := slices.DeleteFunc(p.Allow, func(permission string) bool { return permission == "network" })
			line += fmt.Sprint(p.URL+p.Source, " bin=[", p.Bin, "] with=", p.With, " args=", p.Args, " allow=", allow, " plain=", p.Plain,
				" secret=", p.Secret, " oauth=", p.OAuth, " awaited=", p.Awaited, " deny=", p.DeniedTools, " notes=", p.Notes)
		}
		for _, field := range strings.Fields("bin with args allow plain secret oauth awaited deny notes") {
			line = strings.NewReplacer(" "+field+"=[]", "", " "+field+"=map[]", "", " "+field+"=<nil>", "").Replace(line)
		}
		lines = append(lines, strings.NewReplacer(d.root, "", "=map[", "=[").Replace(line))
	}
	return strings.Join(lines, "\n")
}

func (d desk) want(name, text string, lines ...string) {
	d.Helper()
	if got, want := d.describe(name, text), strings.Join(lines, "\n"); got != want {
		d.Errorf("%s gave\n%s\nwant\n%s", text, got, want)
	}
}

func TestAFileReadsTheSameHoweverItWasSavedAndWhoeverWroteIt(t *testing.T) {
	d := newDesk(t, nil)
	const list = `{ // the team's
		"docs": {"url": "https://mcp.example.com/mcp", "headers": {"Authorization": "Bearer ${input:docs-key}"}},
		"files": {"command": "npx", "args": ["-y", "@scope/files", "${workspaceFolder}"], "env": {"LEVEL": "café", "PORT": 8080}},
	}`
	text := `{"servers": ` + list + "}"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{
		text, "\uFEFF" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), wide, text + "// end",
		strings.Replace(text, `"npx"`, `" npx "`, 1), `{"mcpServers": ` + list + "}", `{"mcp":` + text + "}", `{"mcp.servers": ` + list + "}",
		list, fmt.Sprintf(`{"projects": {%q: {"mcpServers": %s}}}`, d.Dir, list),
	} {
		d.want("app/.mcp.json", saved, "2 docs: https://mcp.example.com/mcp secret=[Authorization:Bearer invented]",
			"3 files: npm:@scope/files args=[/app] allow=[files.write:/app] plain=[LEVEL:café PORT:8080]")
	}
}

func TestCodexSettingsAreRead(t *testing.T) {
	newDesk(t, nil).want("home/.codex/config.toml", `model = "any"
[mcp_servers.docs]
url = "https://mcp.example.com/mcp"
bearer_token_env_var = "DOCS_KEY"
http_headers = { X-Team = "a" }
env_http_headers = { X-Id = "DOCS_KEY", X-Gone = "UNSET" }
disabled_tools = ["drop"]

[mcp_servers."my time"]
command = "uvx"
args = ["mcp-server-time"]
env_vars = ["DOCS_KEY"]
startup_timeout_sec = 20
[mcp_servers."my time".env]
TZ = "UTC"

[mcp_servers]
off = { command = "x", enabled = false }
bad.args = 5`,
		"2 docs: https://mcp.example.com/mcp plain=[X-Team:a] secret=[Authorization:Bearer invented X-Id:invented] deny=[drop] "+
			"notes=[X-Gone, at line 6, is left out, since its variable is not set]",
		"9 my time: pypi:mcp-server-time plain=[TZ:UTC] secret=[DOCS_KEY:invented] notes=[startup_timeout_sec, at line 13, is not carried over]",
		"18 off: it is disabled", "19 bad: it needs either a command or a url")
}

func TestEveryServerIsNamedAndABadOneCostsOnlyItself(t *testing.T) {
	d := newDesk(t, nil)
	d.want("home/.claude.json", `{"mcpServers": {
		"a": {"command": "npx", "args": "y"},
		"a": {"url": "${env:WHERE}"},
		"c": 5,
		"d": {"url": "ws://example.com"},
		"e": {"type": "sse", "url": "https://example.com/sse", "oauth": {"scopes": ["read"]},
			"headersHelper": "./get"}},
		"mcp": {"servers": []},
		"projects": {"/other": {"mcpServers": {"f": {"url": "https://example.com"}}}}}`,
		"2 a: args, at line 2, must be a list", "3 a: it uses ${WHERE}; set the variable WHERE, and import again",
		"4 c: it must be an object with a command or a url", "5 d: its url is not an http or https address; give it one",
		"6 e: https://example.com/sse oauth=&{  [read]  } notes=[headersHelper, at line 7, is not carried over]",
		"8 servers: it must be an object with an entry for each server", "9 f: it belongs to the project /other; import it from that folder")
	d.want("a.json", "{\n\"mcpServers\": {\n \"a\": invented}}",
		"/a.json:3: it is not JSON, even with comments and trailing commas (invalid literal); mend that line")
	d.want("a.json", "{\"caf\xe9\": 1}", "/a.json is not UTF-8 text, at line 1; save it as UTF-8")
	d.want("settings.json", `{"linter": {"command": "check"}}`, "/settings.json: it lists no servers")
	d.want("app/.gemini/settings.json", `{"mcpServers": {"a": {"httpUrl": "https://example.com", "headers": {"X-Id": "$DOCS_KEY"}}}}`,
		"1 a: https://example.com secret=[X-Id:invented]")
	if got := d.describe("a.toml", "a = 1\n[mcp_servers\n"); !strings.HasPrefix(got, "/a.toml:2: it is not TOML") {
		t.Errorf("got %s", got)
	}
}

func TestTheUsualSettingsAreFoundTheProjectsFirst(t *testing.T) {
	apps := "home/.config/"
	if runtime.GOOS == "darwin" {
		apps = "home/Library/Application Support/"
	}
	want := []string{
		"app/web/.cursor/mcp.json", "app/.mcp.json", "app/.codex/config.toml", "app/.vscode/mcp.json", "app/.gemini/settings.json",
		"home/.claude.json", apps + "Claude/claude_desktop_config.json", "home/.codex/config.toml", "home/.cursor/mcp.json",
		"home/.gemini/settings.json", apps + "Code/User/mcp.json", apps + "Code/User/profiles/1/mcp.json",
	}
	d := newDesk(t, map[string]string{".mcp.json": "outside the repository"})
	for i, name := range want {
		want[i] = d.write(name, "{}")
	}
	d.Dir += "/web"
	if got := d.Find(); !slices.Equal(got, want) {
		t.Errorf("found %q", got)
	}
}
