package runner_test

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

func TestAFailureThatTheSandboxCausedNamesTheSettingThatOpensIt(t *testing.T) {
	testenv.Namespaces(t)
	for _, noNamespaces := range []bool{false, true} {
		f := newFixture(t)
		f.sandbox.NoNamespaces = noNamespaces
		f.shell("mkdir data; echo rows >data/table")
		data := filepath.Join(f.userHome, "data")
		const blame = "correct the project's setup command"
		for setup, want := range map[string]string{
			"cat " + data + "/table":               "`belay agent edit Ada --read " + data + "/table`",
			"mkdir " + data + "/out":               "`belay agent edit Ada --write " + data + "`",
			"git ls-remote https://rope.test/repo": "`belay project edit PROJECT --allow rope.test:443`",
			"cat " + data + "/missing":             blame,
			"cat missing; ./AGENTS.md":             blame,
		} {
			start := f.start("")
			start.Project.Setup = setup
			reason := f.run(start, wire.Failed, want).result().Reason
			f.equal(strings.Contains(reason, blame), want == blame)
		}

		f.run(f.start("sh "+data+"/table"), wire.Failed, "--read "+data+"/table")
		port := hostPort(f)
		checked := f.start(": >work")
		checked.Project.Check = "git ls-remote http://localhost:" + port
		f.wantIn(f.run(checked, wire.Succeeded, "").result().Check.Output, "`--allow localhost:"+port+"`")
	}
}

// hostPort is a port on which the test listens, outside the sandbox.
func hostPort(f *fixture) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	f.Cleanup(func() { _ = listener.Close() })
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}
