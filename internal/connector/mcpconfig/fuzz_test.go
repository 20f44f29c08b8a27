package mcpconfig

import (
	"os"
	"path/filepath"
	"testing"
)

func FuzzEachServerOfASettingsFileIsUsableOrSaysWhyNot(f *testing.F) {
	f.Add(false, `{"mcpServers": {"a": {"command": "npx -y pkg@1 --key ${KEY:-x}", "env": {"TOKEN": "${env:HOME}"}}, // note
		"b": {"url": "https://mcp.invalid/${input:id}", "headers": {"Authorization": "Bearer $KEY"}, "oauth": {"scopes": ["a"]}},}}`)
	f.Add(false, `{"mcp": {"a": {"type": "local", "command": ["docker", "run", "-e", "A=b", "image"]},
		"b": {"command": "uvx", "args": ["p"]}}}`)
	f.Add(true, "[mcp_servers.a]\ncommand = \"npx\"\nargs = [\"mcp-remote\", \"https://mcp.invalid\"]\nenv.A = 'b'\n[[x]]\ny = 1\n")
	f.Add(false, `{"mcp": {"a": {"command": [""]}, "b": {"command": [null]}, "c": {"command": "${UNSET:-}"}, "d": {"url": "\t"}}}`)
	dir := f.TempDir()
	machine := Machine{Dir: dir, Home: dir, BelayHome: filepath.Join(dir, ".belay"), Lookup: func(string) (string, bool) { return "", false }}
	f.Fuzz(func(t *testing.T, isTOML bool, text string) {
		path := filepath.Join(dir, "mcp.json")
		if isTOML {
			path = filepath.Join(dir, "mcp.toml")
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		servers, _ := machine.Read(path) // a file may be refused as a whole
		for _, s := range servers {
			if s.Line < 1 || s.Problem == nil && s.Skipped == "" && (s.URL == "") == (s.Command == "") {
				t.Errorf("got %+v", s)
			}
		}
	})
}
