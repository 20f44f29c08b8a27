package release

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testenv"
)

const hello = "#!/bin/sh\necho hello\n"

var plainly = connector.Launch{}

func TestTheEnvironmentIsOnlyTheConnectorsOwn(t *testing.T) {
	b := newNodeBench(t)
	p := b.install(b.folder(script(Node, `console.log(Object.entries(process.env).map(e => e.join("=")).sort().join("\n"))`,
		"settings: [{name: TOKEN, required: true}, {name: CACHE, default: '${stateDir}/cache'}, {name: UNSET}]")))
	state := filepath.Join(b.host.Dir, "c1/state/conn/shared")
	b.prints(p, connector.Launch{Settings: files{"TOKEN": "${HOME}", "EXTRA": "x"}}, strings.Join([]string{
		"BELAY_CONNECTOR_CONNECTION_ID=conn", "BELAY_CONNECTOR_KEY=sample", "BELAY_CONNECTOR_LANGUAGE=node", "BELAY_CONNECTOR_STATE_DIR=" + state,
		"CACHE=" + state + "/cache", "EXTRA=x", "HOME=" + state + "/home", "TOKEN=${HOME}",
	}, "\n"))
	b.cannotLaunch(p, plainly, fault.ConnectorRuntime, "TOKEN is required")
	b.cannotLaunch(p, connector.Launch{Settings: files{"TOKEN": "t", "HOME": "/"}}, fault.ConnectorRuntime, "HOME cannot be a setting")
	b.cannotLaunch(p, connector.Launch{CLI: true}, fault.ConnectorRuntime, "no CLI entry point")
}

func TestPythonAndPlainBinariesRun(t *testing.T) {
	b := newBench(t)
	b.host.Env = append(b.host.Env, "PATH="+os.Getenv("PATH"))
	testenv.Program(t, "python3")
	content := script(Python, "import sys, helper\nprint(helper.word, *sys.argv[1:])", "")
	content["helper.py"] = "word = 'snake'"
	python := b.install(b.folder(content))
	b.host.MaxABI, python.Args = -1, []string{"first"}
	b.prints(python, connector.Launch{Args: []string{"last"}}, "snake first last")
	b.host.MaxABI = 0
	b.prints(python, plainly, "snake first") // no bytecode was left to count as drift

	echo, err := os.ReadFile(testenv.Program(t, "echo"))
	b.must(err)
	b.prints(b.install(b.folder(script(Binary, string(echo), ""))), connector.Launch{Args: []string{"native"}}, "native")
}

func TestChangedFilesOrReceiptsAreDriftThatRepairMends(t *testing.T) {
	b := newBench(t)
	source := b.folder(script(Binary, hello, ""))
	p := b.install(source)
	b.must(os.RemoveAll(source))
	// With the clock an hour ahead, every file is old enough for its hash to be cached.
	p.hashes.now = func() time.Time { return time.Now().Add(time.Hour) }
	const dependency = "main/lib/dependency.txt"
	for says, change := range map[string]func(){
		`"main" was changed`:               func() { b.write(b.inRelease(p, "main/main"), hello+"#") },
		`"lib/dependency.txt" was changed`: func() { b.write(b.inRelease(p, dependency), "AS SHIPPED!") },
		`"lib/dependency.txt" is missing`:  func() { b.must(os.Remove(b.inRelease(p, dependency))) },
		`"extra" was added`:                func() { b.must(os.Symlink("main", b.inRelease(p, "main/extra"))) },
		"receipt was changed":              func() { b.write(b.inRelease(p, "main.receipt.json"), "{}") },
		"receipt is missing":               func() { b.must(os.RemoveAll(b.host.Dir)) },
		"files are missing":                func() { b.must(os.RemoveAll(b.inRelease(p, "main"))) },
		`"belay-connector.yaml" is missing`: func() {
			b.must(os.Rename(b.inRelease(p, "main"), b.inRelease(p, "moved")))
			b.must(os.Symlink("moved", b.inRelease(p, "main")))
		},
	} {
		b.prints(p, plainly, "hello")
		change()
		b.cannotLaunch(p, plainly, fault.InstallationDrift, says)
		b.cannotLaunch(p, plainly, fault.InstallationDrift, "`belay connector repair sample`")
		b.repair(p)
	}
	b.prints(p, plainly, "hello")
}

func TestOnlyASettledUnchangedFileIsNotHashedAgain(t *testing.T) {
	b := newBench(t)
	path := filepath.Join(b.user, "file")
	b.write(path, "one")
	info, err := os.Stat(path)
	b.must(err)
	h := hasher{now: info.ModTime}
	// The cached hash is overwritten with a marker, so that the result shows whether it came from the cache or from the file.
	read := func(want string) {
		t.Helper()
		if got, _, err := h.file(path); got != want || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
		h.known.Range(func(key, _ any) bool { h.known.Store(key, "remembered"); return true })
	}
	read(digestOf([]byte("one")))
	read(digestOf([]byte("one")))
	h.now = func() time.Time { return info.ModTime().Add(2 * tick) }
	read(digestOf([]byte("one")))
	read("remembered")

	for changed := info; changed.ModTime().Equal(info.ModTime()); { // until the file system's clock has moved
		b.must(os.WriteFile(path, []byte("two"), 0o600))
		changed, err = os.Stat(path)
		b.must(err)
	}
	b.must(os.Chtimes(path, info.ModTime(), info.ModTime()))
	read(digestOf([]byte("two")))
}

// shellRuntime gives a program a copy of sh as its interpreter, which a test may then change.
func (b bench) shellRuntime(p *Program) string {
	shell, err := os.ReadFile("/bin/sh")
	b.must(err)
	p.Runtime.Path, p.Runtime.SHA256, p.Runtime.Size = filepath.Join(testenv.TempDir(b), "sh"), digestOf(shell), int64(len(shell))
	b.must(os.WriteFile(p.Runtime.Path, shell, 0o700))
	return string(shell)
}

func TestARuntimeThatChangedOrDoesNotFitIsNoDrift(t *testing.T) {
	b := newNodeBench(t)
	p := b.install(b.folder(script(Node, "echo hello", "")))
	shell := b.shellRuntime(p)
	b.prints(p, plainly, "hello")
	before := b.installed().digest()

	accepted := p.Release.Needs
	for _, needs := range []Requirement{
		{Kind: Node, ABI: "node1"}, {Kind: Node, ABI: "node127-plan9"}, {Kind: Node, Version: ">=99"}, {Kind: Python},
	} {
		p.Release.Needs = needs
		b.cannotLaunch(p, plainly, fault.ConnectorRuntime, "it needs "+needs.String())
	}
	p.Release.Needs = Requirement{Kind: "ruby"}
	b.cannotLaunch(p, plainly, fault.ConnectorRuntime, "not supported")
	p.Release.Needs = Requirement{Kind: Node, ABI: "node127-" + runtime.GOOS, Version: ">=20 <23"}
	b.prints(p, plainly, "hello")

	p.Release.Needs = accepted
	b.write(p.Runtime.Path, shell[:len(shell)-1]+"!")
	b.cannotLaunch(p, plainly, fault.ConnectorRuntime, "has changed; if you expect that, run `belay connector runtime accept node`")
	b.must(os.Remove(p.Runtime.Path))
	b.cannotLaunch(p, plainly, fault.ConnectorRuntime, "is gone")
	if b.installed().digest() != before {
		t.Error("the installed state changed")
	}
}

func TestTheVerifiedInterpreterRunsEvenIfItsPathIsSwapped(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux executes a descriptor")
	}
	b := newNodeBench(t)
	p := b.install(b.folder(script(Node, "echo verified; test ! -e /proc/$$/fd/5", "")))
	for _, b.host.MaxABI = range []int{0, -1} {
		b.shellRuntime(p)
		var out strings.Builder
		spec, err := p.plan(t.Context(), connector.Launch{ConnectionID: "conn", Stdout: &out})
		b.must(err)
		b.must(os.Rename(p.Runtime.Path, p.Runtime.Path+".old"))
		b.must(os.WriteFile(p.Runtime.Path, []byte("#!/bin/sh\necho swapped\n"), 0o700))
		spec.Sandbox = spec.Sandbox.With([]string{p.Runtime.Path + ".old"}, nil)
		if proc.Run(t.Context(), spec) != nil || out.String() != "verified\n" {
			t.Errorf("it printed %q", out.String())
		}
		b.must(spec.Executable.Close())
	}
}

func TestAnEntryPointThatEscapesOrIsALinkIsRefused(t *testing.T) {
	b := newBench(t)
	for _, entry := range []string{"../main", "/bin/sh", "lib", "missing", "link", "linked/dependency.txt", `""`} {
		content := script(Binary, hello, "")
		content[ManifestFile] = strings.Replace(content[ManifestFile], "entry: main", "entry: "+entry, 1)
		dir := b.folder(content)
		b.must(os.Symlink("main", filepath.Join(dir, "link")))
		b.must(os.Symlink("lib", filepath.Join(dir, "linked")))
		b.refuses(Request{Source: dir}, fault.Invalid, "must be a regular file inside the release")
	}
	p := b.install(b.folder(script(Binary, hello, "")))
	p.Release.MCP.Path = "../main/main"
	b.cannotLaunch(p, plainly, fault.ConnectorRuntime, "not a regular file of the release")
}

func TestStateIsPrivateApartAndNeverBehindALink(t *testing.T) {
	b := newBench(t)
	p := b.install(b.folder(script(Binary, "#!/bin/sh\necho x >> $BELAY_CONNECTOR_STATE_DIR/count; grep -c x count", "")))
	longest := strings.Repeat("a", 191)
	for _, want := range []string{"1", "2"} {
		for _, l := range []connector.Launch{{}, {Owner: "ada"}, {Owner: "shared"}, {ConnectionID: "0._-"}, {ConnectionID: longest}} {
			b.prints(p, l, want)
		}
		state := filepath.Join(b.host.Dir, "c1/state/conn/shared")
		if info, err := os.Stat(state); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the state folder is %v, %v", info, err)
		}
		b.must(os.Chmod(state, 0o755))
	}
	for _, id := range []string{"..", ".", ".hidden", "-a", "a/b", "a b", "é", "a\n", longest + "a"} {
		b.cannotLaunch(p, connector.Launch{ConnectionID: id}, fault.ConnectorRuntime, "cannot name a state folder")
		b.cannotLaunch(p, connector.Launch{Owner: id}, fault.ConnectorRuntime, "cannot name a state folder")
	}
	elsewhere := t.TempDir()
	for _, linked := range []string{"state/conn/shared/home", "state/conn/shared", "state/conn", "state"} {
		path := filepath.Join(b.host.Dir, "c1", linked)
		b.must(os.RemoveAll(path))
		b.must(os.Symlink(elsewhere, path))
		b.cannotLaunch(p, plainly, fault.ConnectorRuntime, "is a link")
	}
	if made, _ := os.ReadDir(elsewhere); len(made) > 0 {
		t.Errorf("%v was made through a link", made)
	}
}
