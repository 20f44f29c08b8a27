package cache_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/cache"
	"github.com/belay/belay/internal/testenv"
)

type fixture struct {
	*testing.T
	dir     string
	project cache.Project
}

func eachKind(t *testing.T, test func(f fixture)) {
	for name, overlays := range map[string]bool{"overlays": true, "copies": false} {
		t.Run(name, func(t *testing.T) {
			// These characters separate a mount's options.
			dir := filepath.Join(testenv.TempDir(t), "odd: a,b")
			f := fixture{t, dir, cache.Project{Dir: filepath.Join(dir, "shared"), Overlays: overlays}}
			f.must(os.Mkdir(dir, 0o700))
			if overlays {
				testenv.Namespaces(t)
				if !cache.CanOverlay(dir) {
					t.Skip("the temp folder's file system takes no overlay")
				}
			}
			test(f)
		})
	}
}

// use runs a script in the cache as one issue sees it, and then shares what it wrote if there is a key.
func (f fixture) use(issue, script, key string) string {
	f.Helper()
	view, err := f.project.Open(f.Context(), filepath.Join(f.dir, issue))
	f.must(err)
	defer view.Close()
	out := f.in(view, script)
	if key != "" {
		f.must(view.Share(f.Context(), key))
	}
	return out
}

func (f fixture) in(view *cache.View, script string) string {
	f.Helper()
	var out strings.Builder
	err := proc.Run(f.Context(), proc.Spec{
		Argv: []string{"/bin/sh", "-ec", script}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: view.Dir, Stdout: &out, Stderr: &out,
		Sandbox: &proc.Sandbox{Read: proc.SystemPaths, Write: []string{view.Dir}, Overlay: view.Overlay},
	})
	if err != nil {
		f.Fatalf("%s: %v: %s", script, err, &out)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

func (f fixture) equal(got, want string) {
	f.Helper()
	if got != want {
		f.Errorf("got %q, want %q", got, want)
	}
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func TestAnIssueSeesTheSharedLayersAndKeepsItsChangesToItself(t *testing.T) {
	eachKind(t, func(f fixture) {
		f.use("first", "mkdir module; echo trusted >module/file; ln -s module/file link; chmod -R a-w module", "one")
		f.equal(f.use("first", "chmod -R u+w module; cat link; echo edited >module/file", ""), "trusted")
		f.equal(f.use("second", "cat link; chmod u+w module; rm -r module", ""), "trusted")
		f.equal(f.use("first", "cat link", ""), "edited")
		f.equal(f.use("third", "cat link", ""), "trusted")
	})
}

func TestAFileThatIsLinkedIntoAWorkspaceIsNotTheSharedOne(t *testing.T) {
	f := fixture{T: t, dir: testenv.TempDir(t)}
	f.project.Dir = filepath.Join(f.dir, "shared")
	view, err := f.project.Open(t.Context(), filepath.Join(f.dir, "first"))
	f.must(err)
	defer view.Close()
	f.in(view, "echo trusted >package")
	linked := filepath.Join(f.dir, "node_modules")
	f.must(os.Link(filepath.Join(view.Dir, "package"), linked))
	f.must(view.Share(t.Context(), "one"))
	f.must(os.WriteFile(linked, []byte("edited"), 0))
	f.equal(f.use("second", "cat package", ""), "trusted")
}

func TestLayersAreMergedAndRemovedOnlyOnceNobodyUsesThem(t *testing.T) {
	eachKind(t, func(f fixture) {
		f.use("first", "mkdir replaced; echo old | tee replaced/old deleted kept", "first")
		early, err := f.project.Open(f.Context(), filepath.Join(f.dir, "early"))
		f.must(err)
		f.use("second", "rm -r deleted replaced; mkdir replaced; : >replaced/new", "second")
		for i := range 8 {
			f.use(fmt.Sprint(i), fmt.Sprintf("mkdir -p added; : >added/%d", i), fmt.Sprint("key", i))
		}
		f.use("repeat", ": >added/again", "key7")

		f.equal(f.use("last", "echo * */*", ""),
			"added kept replaced added/0 added/1 added/2 added/3 added/4 added/5 added/6 added/7 replaced/new")
		f.equal(f.in(early, "echo * */*"), "deleted kept replaced replaced/old")
		early.Close()
		if layers, _ := os.ReadDir(filepath.Join(f.project.Dir, "layers")); len(layers) > 2 {
			f.Errorf("%d layers are left", len(layers))
		}
	})
}
