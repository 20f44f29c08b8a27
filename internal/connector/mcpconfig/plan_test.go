package mcpconfig

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestEachKindOfCommandIsFollowed(t *testing.T) {
	const venv = "app/venv/lib/python3.12/site-packages/"
	d := newDesk(t, map[string]string{
		"app/server.js": "", "app/server.ts": "", "app/server.py": "", "app/.env": "LEVEL=2", "app/run.sh": "#!/bin/sh",
		"app/tool/pyproject.toml": "", "app/tool/src/notes/__main__.py": "", "home/notes/a.txt": "", "bin/native": "\x7fELF",
		"app/venv/pyvenv.cfg": "", "app/venv/bin/serve": "#!python", venv + "pip-24.0.dist-info/RECORD": "",
		venv + "wiki_mcp-1.2.dist-info/RECORD": "wiki/__main__.py,,\n../../../bin/serve,,\n",
		"lib/node_modules/@a/b/package.json":   `{"name": "@a/b", "version": "3.0.0", "bin": {"global": "cli.js"}}`,
		"lib/node_modules/@a/b/cli.js":         "",
	})
	if err := os.Symlink(d.root+"/lib/node_modules/@a/b/cli.js", d.root+"/bin/global"); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{"npx -y @scope/files@1.2.3 -y", "npm:@scope/files@1.2.3 args=[-y]"},
		{"cmd /c npx.cmd --yes @scope/files", "npm:@scope/files"},
		{"pnpm dlx files@^2 -- --port 1", "npm:files@^2 args=[--port 1]"},
		{"env LEVEL=3 npx -p files@next serve a", "npm:files@next bin=[serve] args=[a] plain=[LEVEL:3]"},
		{"npx --registry=x files", "its launcher has the option --registry"},
		{"npx github:a/b", `"github:a/b" is not a package`},
		{"npx -y", "its command names no program"},
		{"uvx mcp-server-git@1.0 -v", "pypi:mcp-server-git@1.0 args=[-v]"},
		{"uv tool run --with httpx<1 --from wiki[all]==2 serve", "pypi:wiki[all]==2 bin=[serve] with=[httpx<1]"},
		{"pipx run --spec wiki serve", "pypi:wiki bin=[serve]"},
		{"uvx --from git+https://a:invented@example.com/b c", `"git+https://…" is not a package`},
		{"node --env-file=.env ./server.js a", "/app/server.js args=[a] plain=[LEVEL:2]"},
		{"npx tsx server.ts", "/app/server.ts"},
		{"node dist/gone.js", "/app/dist/gone.js is not on this machine"},
		{"python3 -u server.py", "/app/server.py"},
		{"uv --directory tool run serve a", "/app/tool bin=[serve] args=[a]"},
		{"uv run --project tool python -m notes", "/app/tool bin=[notes]"},
		{"uv run --with mcp[cli] mcp run server.py:app", "/app bin=[mcp] with=[mcp[cli]] args=[run ${__dirname}/server.py:app]"},
		{"venv/bin/python server.py", "/app/server.py with=[wiki_mcp==1.2]"},
		{"venv/bin/python -m wiki", "pypi:wiki_mcp@1.2 bin=[wiki]"},
		{"venv/bin/serve", "pypi:wiki_mcp@1.2 bin=[serve]"},
		{"python -m unknown", "the module unknown is not on this machine"},
		{"global a", "npm:@a/b@3.0.0 bin=[global] args=[a]"},
		{"native stdio", "/bin/native args=[stdio]"},
		{"bash -c 'cd tool && python -m notes'", "/app/tool bin=[notes]"},
		{"./run.sh", "it runs a shell script"},
		{"php artisan", "it runs its code through php"},
		{"docker run -i -e KEY=invented some/image", noContainers + "; install the image's own package"},
		{"docker run --network none mcp/fetch", noContainers + ", and cannot follow this one's options"},
		{
			"docker run -i --rm -e LEVEL=1 -v ./tool:/p/a --mount type=bind,src=~/notes,dst=/p/b,ro mcp/filesystem:latest /p",
			"npm:@modelcontextprotocol/server-filesystem args=[/app/tool /home/notes] allow=[files.write:/app/tool files.read:/home/notes] " +
				"plain=[LEVEL:1] notes=[" + noContainers,
		},
		{"npx files --api-key abc --token=def postgres://a:b@db/x --max-tokens 5", "npm:files " +
			"args=[--api-key ${secrets.ARGUMENT_2} --token=${secrets.ARGUMENT_3} ${secrets.ARGUMENT_4} --max-tokens 5] " +
			"secret=[ARGUMENT_2:abc ARGUMENT_3:def ARGUMENT_4:postgres://a:b@db/x]"},
		{"npx files --id ${DOCS_KEY}", "npm:files args=[--id ${secrets.ARGUMENT_2}] secret=[ARGUMENT_2:invented]"},
		{"native --token=abc", "its arguments hold a key"},
		{"npx files ~/notes/a.txt", "npm:files args=[/home/notes/a.txt] allow=[files.read:/home/notes/a.txt]"},
		{"npx files ~", "npm:files args=[/home] notes=[/home is not allowed"},
		{
			"MEMORY_FILE_PATH=~/notes/new.json npx memory",
			"npm:memory allow=[files.write:/home/notes] plain=[MEMORY_FILE_PATH:/home/notes/new.json]",
		},
	} {
		got := strings.TrimPrefix(d.describe("app/.mcp.json", fmt.Sprintf(`{"a": {"command": %q}}`, c[0])), "1 a: ")
		if isPlan := !strings.Contains(got, "; "); !strings.HasPrefix(got, c[1]) || isPlan && got != c[1] {
			t.Errorf("%s\n gave %s\n want %s", c[0], got, c[1])
		}
	}
}

func TestABridgeBecomesARemoteConnectionWithItsSecretHeader(t *testing.T) {
	newDesk(t, nil).want("app/.mcp.json", `{
		"a": {"command": "npx", "args": ["mcp-remote@latest", "https://example.com/sse", "--header", "Authorization:Bearer ${K}",
			"--header", "X-Team: a", "--transport", "sse-only"], "env": {"K": "invented"}},
		"b": {"command": "uvx", "args": ["mcp-proxy", "-H", "X-Api-Key", "invented", "https://example.com/sse"]},
		"c": {"command": "npx", "args": ["mcp-remote", "https://example.com/${DOCS_KEY}/mcp"]}}`,
		"2 a: https://example.com/sse plain=[X-Team:a] secret=[Authorization:Bearer invented]",
		"4 b: https://example.com/sse secret=[X-Api-Key:invented]",
		"5 c: its url holds a key; move that to a header or the query, or if it is none use `belay connection add`")
}

func (d desk) wantEntries(cases [][2]string) {
	d.Helper()
	for _, c := range cases {
		if got := strings.TrimPrefix(d.describe("app/.mcp.json", `{"a": {`+c[0]+`}}`), "1 a: "); !strings.HasPrefix(got, c[1]) {
			d.Errorf("%s\n gave %s\n want %s", c[0], got, c[1])
		}
	}
}

func TestKeysBecomeSecretsAndSettingsStayPlain(t *testing.T) {
	newDesk(t, nil).wantEntries([][2]string{
		{
			`"command": "npx x --pass abc --pat=def", "env": {"TOKEN_LIMIT": 100000, "AUTH_MODE": "oauth2", "DB_PASSWORD": "abc12"}`,
			"npm:x args=[--pass ${secrets.ARGUMENT_2} --pat=${secrets.ARGUMENT_3}] plain=[AUTH_MODE:oauth2 TOKEN_LIMIT:100000] " +
				"secret=[ARGUMENT_2:abc ARGUMENT_3:def DB_PASSWORD:abc12]",
		},
		{
			`"url": "https://example.com/mcp?token=a%26b&pro=1&id=${DOCS_KEY}"`,
			"https://example.com/mcp?token=${secrets.QUERY_token}&pro=1&id=${secrets.QUERY_id} secret=[QUERY_id:invented QUERY_token:a&b]",
		},
		{`"url": "https://a:b@example.com/mcp"`, "its url holds a key"},
		{`"url": "https://example.com/s/` + strings.Repeat("Zj4", 12) + `/mcp"`, "its url holds a key"},
	})
}

func TestAMissingValueIsAwaitedWhereASecretCanStand(t *testing.T) {
	const placeholder = " the file has a placeholder}]"
	newDesk(t, nil).wantEntries([][2]string{
		{`"command": "npx x", "env": {"KEY": "${GONE}"}`, "npm:x awaited=[{KEY the variable GONE is not set}]"},
		{`"command": "npx x", "env": {"KEY": "ntn_****"}`, "npm:x awaited=[{KEY" + placeholder},
		{`"command": "npx x", "env": {"DB": "pg://a:${GONE}@db"}`, "npm:x awaited=[{DB the variable GONE is not set; give the whole value"},
		{`"command": "npx x", "env": {"TAG": "a <b>bold</b> one"}`, "npm:x plain=[TAG:"},
		{`"command": "npx x -t your_monday_api_token"`, "npm:x args=[-t ${secrets.ARGUMENT_2}] awaited=[{ARGUMENT_2" + placeholder},
		{`"command": "npx x --key <your key>"`, "npm:x args=[--key ${secrets.ARGUMENT_2}] awaited=[{ARGUMENT_2" + placeholder},
		{`"command": "npx x --key=${GONE}"`, "npm:x args=[--key=${secrets.ARGUMENT_1}] awaited=[{ARGUMENT_1 the variable GONE"},
		{`"url": "https://a.example", "headers": {"Authorization": "Bearer <KEY>"}`, "https://a.example awaited=[{Authorization" + placeholder},
		{`"command": "npx mcp-remote https://a.example?key=<key>"`, "https://a.example?key=${secrets.QUERY_key} awaited=[{QUERY_key"},
		{`"url": "https://<PLATFORM_URL>/mcp"`, "its url holds the placeholder <PLATFORM_URL>;"},
		{`"url": "https://example.com/{minimal | mcp}"`, "its url holds the placeholder {minimal | mcp};"},
		{`"command": "<path of binary>"`, "its command holds the placeholder <path of binary>;"},
		{`"command": "node ${GONE}/a.js"`, "it uses ${GONE}; set the variable GONE"},
		{`"command": "npx x <in.txt 2>err.txt"`, "it runs a shell script"},
	})
}

func TestPlacesOfCredentialsAreNotAllowed(t *testing.T) {
	d := newDesk(t, map[string]string{"home/.ssh/id": "", "srv/belay/a.db": "", "home/dotfiles/aws/credentials": ""})
	if err := errors.Join(os.Symlink(d.Home+"/.ssh", d.Dir+"/link"), os.Symlink("dotfiles/aws", d.Home+"/.aws")); err != nil {
		t.Fatal(err)
	}
	for _, arg := range []string{"~/.ssh", "~/.ssh/id", "--db=~/.ssh/new.db", "./link", "../srv", "../srv/belay/a.db", "~/dotfiles"} {
		if got := d.describe("app/.mcp.json", `{"a": {"command": "npx x `+arg+`"}}`); strings.Contains(got, "allow=") ||
			!strings.Contains(got, "--allow files.") {
			t.Errorf("%s gave %s", arg, got)
		}
	}
}

func TestAKnownServerGetsItsOwnAdvice(t *testing.T) {
	newDesk(t, nil).wantEntries([][2]string{
		{`"command": "npx @playwright/mcp@latest"`, "npm:@playwright/mcp@latest notes=[with `network` its browser"},
		{`"command": "docker run -i mcp/playwright"`, noContainers + "; use `belay connector add npm:@playwright/mcp --allow run`"},
		{`"command": "docker run -e KEY=${GONE} grafana/mcp-grafana:1"`, noContainers + "; use `belay connector add pypi:mcp-grafana "},
	})
}

func TestADeclinedServerIsSkipped(t *testing.T) {
	d := newDesk(t, map[string]string{"app/.claude/settings.local.json": `{"disabledMcpjsonServers": ["a"]}`})
	d.write("home/.claude.json", fmt.Sprintf(`{"projects": {%q: {"disabledMcpjsonServers": ["b"]},
		"/other": {"disabledMcpjsonServers": ["c"]}}}`, d.Dir))
	d.want("app/.mcp.json", `{"a": {"command": "npx a"}, "b": {"command": "npx b"}, "c": {"command": "npx c"}}`,
		"1 a: it is disabled in /app/.claude/settings.local.json", "1 b: it is disabled in /home/.claude.json", "1 c: npm:c")
}

func TestAPlanSaysWhatItCopies(t *testing.T) {
	d := newDesk(t, map[string]string{"app/package.json": "{}", "app/tools/srv.js": ""})
	p, err := d.Plan(Server{Command: "node", Args: []string{"tools/srv.js"}, Dir: d.Dir})
	if err != nil || !strings.HasPrefix(p.Copies, "the project "+d.Dir+", without what git ignores") {
		t.Errorf("it copies %s (%v)", p.Copies, err)
	}
}
