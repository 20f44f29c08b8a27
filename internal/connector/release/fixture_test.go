package release

import (
	"bytes"
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/testenv"
)

type files = map[string]string

// bench is the test fixture: a user's home folder with a BELAY_HOME inside it.
type bench struct {
	*testing.T
	host *Host
	user string
}

func newBench(t *testing.T) bench {
	t.Parallel()
	user := testenv.TempDir(t)
	home := filepath.Join(user, ".belay")
	disk, err := blob.NewDisk(filepath.Join(home, "blobs"))
	b := bench{
		t, &Host{Home: home, Dir: filepath.Join(home, "connectors"), Content: blob.NewContent(disk), Env: []string{
			"PATH=/usr/bin:/bin", "HOME=" + user, "OPERATORS=own",
		}}, user,
	}
	b.must(err)
	return b
}

// newNodeBench is newBench with the project's Node.js and npm.
func newNodeBench(t *testing.T) bench {
	b := newBench(t)
	b.host.Env = append(testenv.NPMEnv(t), "HOME="+b.user, "OPERATORS=own")
	return b
}

func (b bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b bench) write(path, text string) {
	b.Helper()
	b.must(os.MkdirAll(filepath.Dir(path), 0o700))
	_ = os.Remove(path)
	b.must(os.WriteFile(path, []byte(text), 0o600))
}

func (b bench) folder(content files) string {
	dir := testenv.TempDir(b)
	for name, text := range content {
		b.write(filepath.Join(dir, name), text)
	}
	return dir
}

// script is a release whose MCP entry point is main, in the language of the runtime.
func script(kind, main, more string) files {
	return files{
		ManifestFile: "key: sample\nversion: 1.0.0\nruntime: {kind: " + kind + "}\nmcp: {entry: main}\n" + more,
		"main":       main, "lib/dependency.txt": "as shipped",
	}
}

func (b bench) try(q Request) (*Program, error) {
	p := &Program{Host: b.host, ConnectorID: "c1", Name: "sample", Runtime: BinaryRuntime()}
	q.ConnectorID, q.Accept = p.ConnectorID, func(Release) error { return nil }
	q.Runtime = func(needs Requirement) (_ Profile, err error) {
		if needs.Kind != p.Runtime.Kind {
			p.Runtime.Name = needs.Kind
			p.Runtime.Profile, err = b.host.Probe(b.Context(), needs.Kind, "")
		}
		return p.Runtime.Profile, err
	}
	var err error
	p.Release, err = b.host.Install(b.Context(), q)
	return p, err
}

func (b bench) install(source string) *Program {
	b.Helper()
	p, err := b.try(Request{Source: source})
	b.must(err)
	return p
}

func (b bench) repair(p *Program) {
	b.Helper()
	repaired, err := b.host.Repair(b.Context(), p.ConnectorID, p.Release, p.Runtime.Profile)
	b.must(err)
	p.Release = repaired
}

func (b bench) inRelease(p *Program, path string) string {
	return filepath.Join(b.host.releaseDir(p.ConnectorID, p.Release.ID), path)
}

func (b bench) launch(p *Program, l connector.Launch) (string, error) {
	var out bytes.Buffer
	l.ConnectionID, l.Stdout, l.Stderr = cmp.Or(l.ConnectionID, "conn"), &out, &out
	process, err := p.Launch(b.Context(), l)
	if err == nil {
		err = process.Wait()
	}
	return strings.TrimSpace(out.String()), err
}

func (b bench) prints(p *Program, l connector.Launch, want string) {
	b.Helper()
	if got, err := b.launch(p, l); got != want || err != nil {
		b.Errorf("it printed\n%s\n(%v), want\n%s", got, err, want)
	}
}

func (b bench) fails(err error, code fault.Code, says string) {
	b.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), says) {
		b.Errorf("got %v, want %s with %q", err, code, says)
	}
}

func (b bench) cannotLaunch(p *Program, l connector.Launch, code fault.Code, says string) {
	b.Helper()
	_, err := b.launch(p, l)
	b.fails(err, code, says)
}

// refuses checks that the install fails with this code and message, and that it changed nothing in the user's home but the blobs.
func (b bench) refuses(q Request, code fault.Code, says string) {
	b.Helper()
	before := b.installed()
	_, err := b.try(q)
	b.fails(err, code, says)
	if after := b.installed(); !maps.Equal(before, after) {
		b.Errorf("the refusal changed %v to %v", before, after)
	}
}

func (b bench) installed() contents {
	found, err := new(hasher).scan(b.user)
	b.must(err)
	maps.DeleteFunc(found, func(path, _ string) bool { return strings.HasPrefix(path, ".belay/blobs/") })
	staged, _ := fs.Glob(os.DirFS(b.host.stagingDir()), "*")
	if len(staged) > 0 {
		b.Errorf("%v was left in staging", staged)
	}
	return found
}
