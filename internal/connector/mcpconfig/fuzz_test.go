package mcpconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/proc"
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

func FuzzAPlanShowsNoKeyAndAllowsNoHome(f *testing.F) {
	for _, line := range []string{
		"npx\n-y\n@scope/files@1\n~/notes\n~\n~/.ssh\n--db=./data/a.db", "uv\ntool\nrun\n--with\nhttpx<1\n--from\nwiki==2\nserve",
		"bash\n-c\ncd data && A=b python -m notes <your-key>", "npx\nmcp-remote\nhttps://mcp.invalid/?key=a\n--header\nA: b",
		"docker\nrun\n-e\nAPI_KEY\n-v\n~/notes:/p:ro\n--mount\nsrc=.,dst=/q\nmcp/filesystem\n/p", "uv run --project data mcp run server.py",
		"cmd\n/c\nnode\n--import\ntsx\nserver", "uvx\nmcp-proxy\nhttps://mcp.invalid",
	} {
		f.Add(line)
	}
	root, err := filepath.EvalSymlinks(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	for _, dir := range []string{"app/data/notes", "home/notes", "home/.ssh", "belay"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			f.Fatal(err)
		}
	}
	for _, file := range []string{"app/server.js", "app/server.py", "app/data/notes/__main__.py"} {
		if err := os.WriteFile(filepath.Join(root, file), nil, 0o600); err != nil {
			f.Fatal(err)
		}
	}
	machine := Machine{Dir: root + "/app", Home: root + "/home", BelayHome: root + "/belay"}
	machine.Lookup = func(string) (string, bool) { return "", false }
	const key = "Invented7Qm2Xw9Lp4Zt"
	f.Fuzz(func(t *testing.T, lines string) {
		if strings.Contains(lines, "-file") || strings.Contains(lines, key) {
			t.Skip("--env-file could name any file, and the key is to come from the variables alone")
		}
		words := strings.Split(lines, "\n")
		env := map[string]string{"API_KEY": key, "API_ACCESS_TOKEN": key}
		plan, err := machine.Plan(Server{Command: words[0], Args: words[1:], Dir: machine.Dir, Env: env})
		plan.Secret = nil
		if shown := fmt.Sprint(plan, err); strings.Contains(shown, key) {
			t.Errorf("the key shows in %s", shown)
		}
		if err == nil && (plan.URL == "") == (plan.Source == "") {
			t.Errorf("got %+v", plan)
		}
		for _, permission := range plan.Allow {
			_, path, isPath := strings.Cut(permission, ":")
			for _, private := range []string{machine.Home + "/.ssh", machine.BelayHome} {
				if isPath && (proc.Within(private, path) || proc.Within(path, private)) {
					t.Errorf("%s is allowed", permission)
				}
			}
		}
	})
}
