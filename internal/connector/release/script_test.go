package release

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/testenv"
)

func (b bench) holds(p *Program, want string) {
	b.Helper()
	found, err := new(hasher).scan(b.inRelease(p, mainPart))
	if got := strings.Join(slices.Sorted(maps.Keys(found)), " "); err != nil || got != want {
		b.Errorf("the release holds %s (%v), want %s", got, err, want)
	}
}

func TestAScriptIsPinnedWithItsProjectAndLockedDependencies(t *testing.T) {
	b := newNodeBench(t)
	r := b.useRegistry()
	r.publish("dep", "1.0.0", "", files{"index.js": "module.exports = 'locked'"})
	project := b.folder(files{
		"package.json":  `{"name": "@me/notes", "version": "1.2.0", "type": "module", "dependencies": {"dep": "^1"}}`,
		"bin/server.js": "import dep from 'dep'; console.log(dep)",
		"data.txt":      "", ".mcp.json": "keys", ".env": "keys", "node_modules/dep/index.js": "module.exports = 'edited'",
	})
	p := b.install(project + "/bin/server.js")
	b.holds(p, "belay-connector.yaml bin/server.js data.txt package.json")
	if p.Release.Key != "me-notes" || p.Release.Version != "1.2.0" {
		t.Errorf("the release is %+v", p.Release)
	}
	b.write(project+"/bin/server.js", "console.log('changed')")
	r.publish("dep", "1.1.0", "", files{"index.js": "module.exports = 'newest'"})
	b.prints(p, plainly, "locked")
	b.write(b.inRelease(p, "node_modules/dep/index.js"), "")
	b.cannotLaunch(p, plainly, fault.InstallationDrift, `"dep/index.js" was changed`)
	b.repair(p)
	b.prints(p, plainly, "locked")
}

func TestAScriptOutsideAProjectTakesOnlyCodeAndNothingOfTheHome(t *testing.T) {
	b := newNodeBench(t)
	loose := b.folder(files{"server.js": "console.log(require('./lib/word'))", "lib/word.js": "module.exports = 'hi'", "taxes.pdf": ""})
	p := b.install(loose + "/server.js")
	b.holds(p, "belay-connector.yaml lib/word.js server.js")
	b.prints(p, plainly, "hi")
	for _, name := range []string{"server.js", "other.js", "package.json"} {
		b.write(filepath.Join(b.user, name), "{}")
	}
	b.holds(b.install(b.user+"/server.js"), "belay-connector.yaml server.js")
	b.refuses(Request{Source: b.user, Bin: "server.js"}, fault.Invalid, "name its script")

	native := b.install(testenv.Program(t, "echo"))
	b.prints(native, connector.Launch{Args: []string{"native"}}, "native")
	native.Args = []string{"${secrets.KEY}"}
	b.cannotLaunch(native, connector.Launch{Settings: files{"KEY": "invented"}}, fault.ConnectorRuntime, "cannot hold a secret")
}

func TestASecretReachesTheArgumentsButNotTheCommandLine(t *testing.T) {
	b := newNodeBench(t)
	p := b.install(b.folder(script(Node,
		`console.log(process.argv[2], require("child_process").execSync("ps -ww -o args= -p " + process.pid + " || cat /proc/" + `+
			`process.pid + "/cmdline", {stdio: "pipe", env: {PATH: "/usr/bin:/bin"}}).includes("invented"))`, "")))
	p.Args = []string{"--key=${secrets.KEY}"}
	b.prints(p, connector.Launch{Settings: files{"KEY": "invented"}}, "--key=invented false")
	b.cannotLaunch(p, plainly, fault.ConnectorRuntime, "need the setting KEY")
}

func TestAConnectorThatMayReachTheWebGetsTheProxyAndItsCertificates(t *testing.T) {
	b := newNodeBench(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "proxied ", r.Host) }))
	defer proxy.Close()
	p := b.install(b.folder(script(Node, `
		const {HTTP_PROXY, SSL_CERT_FILE, no_proxy} = process.env
		if (HTTP_PROXY) require("http").get(HTTP_PROXY, {headers: {host: "docs"}, agent: new (require("http").Agent)()}, r => r.on("data", d =>
			console.log(String(d), no_proxy, String(require("fs").readFileSync(SSL_CERT_FILE)))))
		else console.log("direct", Boolean(SSL_CERT_FILE))`, "")))
	quietly := connector.Launch{Settings: files{"NODE_NO_WARNINGS": "1"}}
	b.host.Env = []string{"http_proxy=" + proxy.URL, "NO_PROXY=.corp", "SSL_CERT_FILE=" + b.folder(files{"ca.pem": "company"}) + "/ca.pem"}
	for allow, want := range map[string]string{
		"": "direct false", "network:5432": "direct true", "network:443": "proxied docs .corp,localhost,127.0.0.1 company",
	} {
		p.Allow = strings.Fields(allow)
		b.prints(p, quietly, want)
	}
	p.Allow = []string{"network"}
	b.prints(p, connector.Launch{Settings: files{"http_proxy": ""}}, "direct true")
}

func TestATypeScriptServerRunsWithoutABuild(t *testing.T) {
	b := newNodeBench(t)
	b.prints(b.install(b.folder(files{
		"server.ts": "import {Knot} from './knot.js'\nconsole.log(Knot.Bowline)", "knot.ts": "export enum Knot { Bowline = 'bowline' }",
	})+"/server.ts"), plainly, "bowline")
}
