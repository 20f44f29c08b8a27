package release

import (
	"bufio"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

// registry serves npm the packages that a test publishes.
type registry struct {
	bench
	url      string
	served   sync.Map // maps a URL path to the response body
	versions map[string]map[string]any
}

// useRegistry points the host's npm at a new registry, as a user's .npmrc would.
func (b bench) useRegistry() *registry {
	r := &registry{bench: b, versions: map[string]map[string]any{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if body, found := r.served.Load(request.URL.Path); found {
			_, _ = w.Write(body.([]byte))
		} else {
			http.NotFound(w, request)
		}
	}))
	b.Cleanup(server.Close)
	r.url = server.URL
	home := b.folder(files{".npmrc": "registry=" + r.url + "\nfetch-retries=0\npackage-lock=false\nprefer-online=true\n"})
	b.host.Env = []string{"PATH=" + b.host.getenv("PATH"), "HOME=" + home, "BELAY_MASTER_KEY=secret"}
	return r
}

func (r *registry) publish(name, version, fields string, content files) {
	content["package.json"] = fmt.Sprintf(`{"name": %q, "version": %q%s}`, name, version, fields)
	var described map[string]any
	r.must(json.Unmarshal([]byte(content["package.json"]), &described))
	tarball, path := r.tarred("package/", content), "/"+name+"/-/"+name+"-"+version+".tgz"
	sum := sha512.Sum512(tarball)
	described["dist"] = files{"tarball": r.url + path, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
	if r.versions[name] == nil {
		r.versions[name] = map[string]any{}
	}
	r.versions[name][version] = described
	index, err := json.Marshal(map[string]any{"name": name, "dist-tags": files{"latest": version}, "versions": r.versions[name]})
	r.must(err)
	r.served.Store(path, tarball)
	r.served.Store("/"+name, index)
}

func TestRepairInstallsTheLockedDependenciesNotTheNewest(t *testing.T) {
	b := newNodeBench(t)
	r := b.useRegistry()
	r.publish("dep", "1.0.0", "", files{"index.js": "module.exports = 'locked'"})
	r.publish("tool", "1.0.0",
		`, "bin": "./cli.js", "dependencies": {"dep": "^1"}, "engines": {"node": ">=18"}`, files{"cli.js": "console.log(require('dep'))"})
	p := b.install("npm:tool@1.0.0")
	if p.Release.Needs.Version != ">=18" {
		t.Errorf("it needs %v", p.Release.Needs)
	}
	r.publish("dep", "1.1.0", "", files{"index.js": "module.exports = 'newest'"})
	b.write(b.inRelease(p, "main/node_modules/dep/index.js"), "module.exports = 'edited'")
	b.cannotLaunch(p, plainly, fault.InstallationDrift, `"node_modules/dep/index.js" was changed`)
	b.repair(p)
	b.prints(p, plainly, "locked")
}

func TestPackageScriptsRunOnlyWhenAllowed(t *testing.T) {
	b := newNodeBench(t)
	b.useRegistry().publish("tool", "1.0.0", `, "bin": {"tool": "cli.js", "other": "built.js"}, "scripts": `+
		`{"postinstall": "echo \"module.exports = 'built$BELAY_MASTER_KEY'\" > built.js"}`,
		files{"cli.js": "console.log(require('./built'))", "built.js": "module.exports = 'shipped'"})
	b.prints(b.install("npm:tool@1.0.0"), plainly, "shipped")
	p, err := b.try(Request{Source: "npm:tool@1.0.0", Scripts: true, DryRun: true})
	b.must(err)
	b.prints(p, plainly, "shipped")
	p, err = b.try(Request{Source: "npm:tool@1.0.0", Scripts: true})
	b.must(err)
	b.prints(p, plainly, "built")
	p.Runtime.ABI = "node999-" + platform
	_, err = b.host.Repair(t.Context(), p.ConnectorID, p.Release, p.Runtime.Profile)
	b.fails(err, fault.ConnectorRuntime, "--allow-scripts")
}

func TestAnotherHostsCopyIsHeldToWhatItsOwnScriptsBuilt(t *testing.T) {
	b := newNodeBench(t)
	b.useRegistry().publish("tool", "1.0.0",
		`, "bin": "cli.js", "scripts": {"postinstall": "pwd > built-in"}`, files{"cli.js": "console.log('ran')"})
	p, err := b.try(Request{Source: "npm:tool@1.0.0", Scripts: true})
	b.must(err)
	b.must(b.host.Remove(p.ConnectorID))
	b.host.ID = "another"
	b.prints(p, plainly, "ran")
	b.must(os.WriteFile(b.inRelease(p, "main/added"), nil, 0o600))
	b.cannotLaunch(p, plainly, fault.InstallationDrift, `"added" was added`)
	b.must(os.Remove(b.inRelease(p, copiedParts)))
	b.cannotLaunch(p, plainly, fault.InstallationDrift, "record of its copy")
}

func TestABadPackageChangesNothing(t *testing.T) {
	b := newNodeBench(t)
	r := b.useRegistry()
	for _, spec := range []string{"../tool@1.0.0", "--global@1.0.0", "tool@file:.."} {
		b.refuses(Request{Source: "npm:" + spec}, fault.Invalid, "not a package of npm's registry")
	}
	b.refuses(Request{Source: b.folder(nil) + "/tool@1.0.0"}, fault.Invalid, "write npm:NAME@VERSION")
	b.refuses(Request{Source: "npm:unknown@1.0.0"}, fault.ConnectorRuntime, "404")
	r.publish("swapped", "1.0.0", `, "bin": "cli.js"`, files{"cli.js": ""})
	r.served.Store("/swapped/-/swapped-1.0.0.tgz", b.tarred("package/", files{"package.json": `{"name": "swapped", "version": "1.0.0"}`}))
	b.refuses(Request{Source: "npm:swapped@1.0.0"}, fault.ConnectorRuntime, "EINTEGRITY")
	r.publish("escapes", "1.0.0", `, "bin": "../../package.json"`, files{})
	b.refuses(Request{Source: "npm:escapes@1.0.0"}, fault.Invalid, "regular file inside the release")
	r.publish("unlocked", "1.0.0", `, "bin": "cli.js", "dependencies": {"dep": "git+file://`+b.folder(nil)+`"}`, files{"cli.js": ""})
	b.refuses(Request{Source: "npm:unlocked@1.0.0"}, fault.ConnectorRuntime, "/usr/bin/false")
	r.publish("two", "1.0.0", `, "bin": {"a": "a.js", "b": "b.js"}`, files{"a.js": "", "b.js": ""})
	b.refuses(Request{Source: "npm:two@1.0.0"}, fault.Invalid, `has the programs ["a" "b"]`)
}

func TestACLIFromNPMHasAReceiptOfItsOwn(t *testing.T) {
	b := newNodeBench(t)
	b.useRegistry().publish("tool", "1.0.0", `, "bin": {"a": "a.js", "b": "b.js"}`, files{
		"a.js": "", "b.js": "console.log(process.argv.slice(2).join(' '))",
	})
	p := b.install(b.folder(script(Node, "console.log('mcp')",
		"cli: {npm: tool@1.0.0, bin: b, args: [--json], commands: [{name: list, risk: read}]}")))
	call := connector.Launch{CLI: true, Args: []string{"list"}}
	b.prints(p, plainly, "mcp")
	b.must(os.Remove(b.inRelease(p, "cli.receipt.json")))
	b.cannotLaunch(p, call, fault.InstallationDrift, "receipt is missing")
	b.repair(p)
	b.prints(p, call, "--json list")
}

func TestTheReferenceServersInstallFromNPMAndAnswer(t *testing.T) {
	for name, call := range map[string]string{
		"server-filesystem": `{"name": "read_text_file", "arguments": {"path": "note.txt"}}`,
		"server-everything": `{"name": "echo", "arguments": {"message": "a bowline"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			b := newNodeBench(t)
			p := b.install("npm:@modelcontextprotocol/" + name + "@2026.8.31")
			if notes := b.folder(files{"note.txt": "a bowline"}); name == "server-filesystem" {
				p.Allow, p.Args = []string{"files.read:" + notes}, []string{notes}
			}
			requests, send, err := os.Pipe()
			b.must(err)
			defer requests.Close()
			defer send.Close()
			fmt.Fprintf(send,
				`{"jsonrpc": "2.0", "id": 1, "method": "initialize", `+
					`"params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}}
{"jsonrpc": "2.0", "method": "notifications/initialized"}
{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": %s}
`, call)
			answers, stdout := io.Pipe()
			defer answers.Close()
			process, err := p.Launch(t.Context(), connector.Launch{ConnectionID: name, Stdin: requests, Stdout: stdout, Stderr: t.Output()})
			b.must(err)
			go func() { stdout.CloseWithError(process.Wait()) }()
			var answer string
			for lines := bufio.NewScanner(answers); lines.Scan(); {
				if strings.Contains(lines.Text(), `"id":2`) {
					answer = lines.Text()
					process.Stop()
				}
			}
			if !strings.Contains(answer, "a bowline") {
				t.Errorf("the answer is %q", answer)
			}
		})
	}
}

func TestATagOrARangeIsPinnedAndItsLockServesAnotherRegistry(t *testing.T) {
	b := newNodeBench(t)
	publish := func(r *registry) {
		r.publish("dep", "1.0.0", "", files{"index.js": "module.exports = 'locked'"})
		for _, version := range []string{"1.9.0", "1.10.0", "2.0.0"} {
			r.publish("tool", version, `, "bin": "cli.js", "dependencies": {"dep": "^1"}`, files{"cli.js": "console.log(require('dep'))"})
		}
	}
	first := b.useRegistry()
	publish(first)
	if got := b.install("npm:tool@^1").Release.Source; got != "npm:tool@1.10.0" {
		t.Errorf("a range gave %s", got)
	}
	p := b.install("npm:tool")
	locks, err := b.host.Locks(t.Context(), p.Release)
	b.must(err)
	if p.Release.Source != "npm:tool@2.0.0" || strings.Contains(locks["tool@2.0.0"], first.url) {
		t.Errorf("%s is locked as %v", p.Release.Source, locks)
	}

	mirror := b.useRegistry()
	publish(mirror)
	for path, body := range first.served.Range {
		if strings.HasSuffix(path.(string), ".tgz") {
			mirror.served.Store(path, body)
		}
	}
	first.served.Clear()
	mirror.publish("dep", "1.1.0", "", files{"index.js": "module.exports = 'newest'"})
	second, err := b.try(Request{Source: p.Release.Source, Locks: locks, Digest: p.Release.Digest})
	b.must(err)
	b.prints(second, plainly, "locked")
	b.repair(second)
	if again, _ := b.host.Locks(t.Context(), second.Release); again["tool@2.0.0"] != locks["tool@2.0.0"] {
		t.Errorf("the lock became %v", again)
	}
}
