package mcpconfig

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/belay/belay/internal/textfile"
)

func describe(data string) string {
	text, err := textfile.Decode("mcp.json", []byte(data))
	if err != nil {
		return err.Error()
	}
	servers, err := Parse(text, Variables{Workspace: "/src/app", Lookup: func(name string) (string, bool) {
		value, set := map[string]string{"DOCS_KEY": "key"}[name]
		return value, set
	}})
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, s := range servers {
		if s.Problem != nil {
			lines = append(lines, s.Name+": "+s.Problem.Error())
		} else {
			lines = append(lines, fmt.Sprintln(s.Name, s.URL+s.Command, s.Args, s.Headers, s.Env))
		}
	}
	return strings.Join(lines, "")
}

func TestAFileReadsTheSameHoweverItWasSavedAndWhoeverWroteIt(t *testing.T) {
	data, err := os.ReadFile("testdata/vscode.json")
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	const want = "docs https://mcp.example.com/mcp [] map[Authorization:Bearer key] map[]\n" +
		"files npx [-y @scope/files@latest /src/app/src] map[] map[LEVEL:café PORT:8080]\n"
	claude := strings.Replace(text, `"servers"`, `"mcpServers"`, 1)
	for name, saved := range map[string]string{
		"plain": text, "BOM": "\uFEFF" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"),
		"CR": strings.ReplaceAll(text, "\n", "\r"), "UTF-16": wide,
		"spaces": strings.Replace(text, `"npx"`, `" npx "`, 1), "last comment": text + "// end",
		"Claude": claude, "settings": `{"mcp":` + text + "}",
		"project": `{"projects":{"/other":{"mcpServers":{"x":{}}},"/src/app":` + claude + "}}",
	} {
		if got := describe(saved); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	for data, want := range map[string]string{
		"{\n\"mcpServers\": {\n oops}}": "line 3",
		`{"mcpServers": []}`:            "must be an object",
		"{\"caf\xe9\": 1}":              "not UTF-8",
		`{}`:                            "lists no servers",
		`{"servers":{"a":{"command":"x","args":"y"},"b":{"url":"u"}}}`: "a: args cannot be a stringb u",
		`{"servers":{"a":{"url":"u","type":"sse"}}}`:                   "old SSE transport",
		`{"servers":{"a":{"url":"${env:WHERE}"}}}`:                     "set the variable WHERE",
		`{"servers":{"a":{}}}`:                                         "either a command or a url",
	} {
		if got := describe(data); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", data, got, want)
		}
	}
}

func TestThePackageIsFoundBehindEachLauncher(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y @scope/files@1.2.3 /tmp -y": "{@scope/files 1.2.3  [/tmp -y]}",
		"/usr/bin/npx files":                "{files   []}",
		"cmd /c npx.cmd --yes @scope/files": "{@scope/files   []}",
		"pnpm dlx files@^2 -- --port 1":     "{files ^2  [--port 1]}",
		"npx -p files@next serve a":         "{files next serve [a]}",
		"npx --registry=x files":            "option --registry",
		"npx github:a/b":                    "not a package",
		"npx ./local":                       "not a package",
		"npx -y":                            "names no program",
		"uvx mcp-server-git":                "it runs uvx",
	} {
		words := strings.Fields(line)
		found, err := Server{Command: words[0], Args: words[1:]}.Package()
		if got := fmt.Sprint(found); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v", line, got, err)
		}
	}
}

func TestKeysAreToldFromSettingsAndRefusedWhereTheyWouldShow(t *testing.T) {
	for entry, want := range map[string]bool{
		"GITHUB_TOKEN=abcdef": true, "X-Api-Key=abcdef": true, "DB=postgres://a:b@db/x": true, "ANY=sk-abcdef": true,
		`EXTRA={"Authorization": "Bearer a.b"}`: true, "DB_PASS=hunter2": true,
		"MYSQL_PWD=hunter2": true, "X-Pass=hunter2": true, "DB=Server=x;Password=hunter2": true,
		"MAX_TOKENS=4096": false, "LEVEL=verbose": false, "ROOT=/a/long/path/to/some/folder/of/notes": false,
	} {
		if name, value, _ := strings.Cut(entry, "="); LooksLikeKey(name, value) != want {
			t.Errorf("%s: want %t", entry, want)
		}
	}
	for line, want := range map[string]bool{
		"x --api-key abc": true, "x --token=abc": true, "x postgres://a:b@db/x": true,
		"x --max-tokens 5 --key-file k": false, "a-very-long-name-of-some-mcp-server-package": false,
		"x --header Authorization: Bearer a.b.c": true, "x --header X-Api-Key:abcdef": true,
		"x API_KEY=abcdef": true, `x --config {"apiKey":"abcdef"}`: true,
		"x postgres://a:b@db/mcp": true, "x --url=https://example.com/mcp?auth=abcdef": true,
		"x https://example.com/mcp?team=climbers --max-tokens=100000": false, "@scope/token@1.0.0 --key-file=/etc/some.pem": false,
	} {
		if err := (Server{Command: "npx", Args: strings.Fields(line)}).ExposedKey(); (err != nil) != want {
			t.Errorf("%s: got %v", line, err)
		}
	}
	for address, want := range map[string]bool{
		"https://example.com/?apiKey=abcdefgh": true, "https://a:b@example.com/mcp": true,
		"https://example.com/s/" + strings.Repeat("Zj4", 12) + "/mcp":               true,
		"https://example.com:8443/v1/a-very-long-name-of-some-team-of-climbers/mcp": false,
	} {
		if err := (Server{URL: address}).ExposedKey(); (err != nil) != want {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
