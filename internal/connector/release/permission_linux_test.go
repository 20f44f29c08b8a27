package release

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/proc"
)

// prober is a script that reports, for each of its arguments, whether the access was allowed.
const prober = `
const fs = require("fs"), net = require("net");
const denials = ["EACCES", "EROFS", "ENOENT", "ECONNREFUSED"];
const tries = {
	read: async path => fs.readFileSync(path),
	write: async path => fs.writeFileSync(path, "x"),
	connect: port => new Promise((ok, no) => net.connect(+port, "127.0.0.1", ok).on("error", no)),
	listen: () => new Promise((ok, no) => net.createServer().on("error", no).listen(0, "127.0.0.1", ok)),
};
Promise.all(process.argv.slice(2).map(arg => {
	const [verb, what] = arg.split(" ");
	return tries[verb](what).then(() => "yes", e => denials.includes(e.code) ? "no" : e.code);
})).then(answers => { console.log(answers.join(" ")); process.exit() });`

func newProber(t *testing.T, more string) (bench, *Program) {
	if !(proc.Sandbox{}).Enforced().Signals {
		t.Skip("this kernel's Landlock is too old")
	}
	b := newNodeBench(t)
	return b, b.install(b.folder(script(Node, prober, more)))
}

func TestAConnectorReachesOnlyTheFilesThatItsPermissionsName(t *testing.T) {
	readable := t.TempDir()
	b, p := newProber(t, "permissions: ['files.read:"+readable+"']")
	writable, closed := b.folder(nil), b.folder(files{"file": "x"})
	key, neighbour := filepath.Join(b.host.Home, "master.key"), filepath.Join(b.host.Dir, "c1/state/conn/owners/ada/file")
	for _, path := range []string{readable + "/file", b.user + "/notes/file", key, neighbour} {
		b.write(path, "x")
	}
	b.must(os.Symlink(b.host.Home, filepath.Join(b.user, "link")))
	tries := connector.Launch{Args: []string{
		"read " + readable + "/file", "write " + readable + "/new", "write " + writable + "/new",
		"read " + closed + "/file", "write " + b.user + "/notes/new",
		"write own", "read " + b.inRelease(p, "main/main"), "write " + b.inRelease(p, "main/new"), "read " + key, "read " + neighbour,
	}}
	const inBelayHome = " yes yes no no no"
	b.prints(p, tries, "yes no no no no"+inBelayHome)
	p.Allow = []string{"files.write:" + writable, "files.read:" + closed}
	b.prints(p, tries, "yes no yes yes no"+inBelayHome)
	p.Allow = []string{"home", "files.read:~/link", "files.write:" + b.host.Home}
	b.prints(p, tries, "yes no no no yes"+inBelayHome)
	p.Allow = []string{"files.read:/"}
	b.prints(p, tries, "yes no no yes no"+inBelayHome)
}

func TestAConnectorReachesOnlyThePortsThatItsPermissionsName(t *testing.T) {
	b, p := newProber(t, "")
	var ports []string
	for range 2 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		b.must(err)
		defer listener.Close()
		ports = append(ports, strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:"))
	}
	tries := connector.Launch{Args: []string{"connect " + ports[0], "connect " + ports[1], "listen"}}
	for _, b.host.NoNamespaces = range []bool{false, true} {
		// In a network of its own, a connector may listen, since nothing else can reach it there.
		p.Allow = nil
		b.prints(p, tries, map[bool]string{true: "no no yes", false: "no no no"}[b.host.Enforced().Namespaces])
		p.Allow = []string{"network:" + ports[0]}
		b.prints(p, tries, "yes no no")
		p.Allow = append(p.Allow, "network")
		b.prints(p, tries, "yes yes yes")
	}
}
