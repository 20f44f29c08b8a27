package notes_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/runner/notes"
)

type files = map[string]string

type agent struct {
	t       *testing.T
	spec    notes.Spec
	remarks string
}

func newAgent(t *testing.T) *agent {
	a := &agent{t: t}
	a.spec = notes.Spec{Dir: t.TempDir(), Entry: "rules/AGENTS.md", Notify: func(line string) { a.remarks += line + "\n" }}
	return a
}

func (a *agent) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// open makes a copy and writes changes to it.
func (a *agent) open(name string, changes files) *notes.Copy {
	a.t.Helper()
	a.spec.Copy = name
	c, err := notes.Open(a.t.Context(), a.spec)
	a.must(err)
	a.write(c.Dir, changes)
	return c
}

func (a *agent) write(dir string, changes files) {
	a.t.Helper()
	for name, text := range changes {
		a.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		a.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}

func (a *agent) save(copies ...*notes.Copy) {
	a.t.Helper()
	for _, c := range copies {
		a.must(c.Save(a.t.Context()))
	}
}

// wantNotes checks the notes that the next run would find, and the warnings given so far.
func (a *agent) wantNotes(want files, remarks ...string) {
	a.t.Helper()
	c, got := a.open("next", nil), files{}
	a.must(fs.WalkDir(os.DirFS(c.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(c.Dir, path))
		got[path] = string(text)
		return err
	}))
	a.save(c)
	if diff := cmp.Diff(want, got); diff != "" {
		a.t.Errorf("the notes (-want +got):\n%s", diff)
	}
	for _, remark := range remarks {
		if !strings.Contains(a.remarks, remark) {
			a.t.Errorf("no remark holds %q:\n%s", remark, a.remarks)
		}
	}
}

func aside(name, text string) string { return name + ".conflict-" + manifest.Digest([]byte(text))[:8] }

func TestAnEditOutlivesAnotherRunsDeletion(t *testing.T) {
	a := newAgent(t)
	a.save(a.open("first", files{"edited": "old", "dir/gone": "old"}))
	editor, deleter := a.open("editor", files{"edited": "new"}), a.open("deleter", nil)
	a.must(os.Remove(filepath.Join(deleter.Dir, "edited")))
	a.must(os.RemoveAll(filepath.Join(deleter.Dir, "dir")))
	a.write(deleter.Dir, files{"dir": "now a file"})
	a.save(editor, deleter)
	a.wantNotes(files{"edited": "new", "dir": "now a file"})
}

func TestNothingIsLostWhenAFileAndAFolderWantOneName(t *testing.T) {
	a := newAgent(t)
	a.save(a.open("one", files{"a": "file", "b/inner": "inner"}), a.open("two", files{"a/inner": "inner", "b": "file"}))
	a.wantNotes(files{
		"a": "file", "b/inner": "inner", aside("a_inner", "inner"): "inner", aside("b", "file"): "file",
	}, "a/inner could not take its place")
}

func TestANoteWithTheLongestNameCanBeSetAside(t *testing.T) {
	a, name := newAgent(t), strings.Repeat("n", 255)
	a.save(a.open("one", files{name: "one"}), a.open("two", files{name: "two"}))
	a.wantNotes(files{name: "two", aside(name[:237], "one"): "one"})
}

func TestNotesNeverTakeTheEntrysPlace(t *testing.T) {
	for _, name := range []string{"rules", "rules/AGENTS.md/inner"} {
		a := newAgent(t)
		a.save(a.open("one", files{name: "in the way", "fine": "kept"}))
		a.wantNotes(files{"fine": "kept"}, `"`+name+`"`)
	}
}

func TestAKilledRunsNotesAreSavedByItsSuccessor(t *testing.T) {
	for name, damage := range map[string]func(a *agent, c *notes.Copy){
		"as they were":         func(*agent, *notes.Copy) {},
		"with an empty list":   func(a *agent, c *notes.Copy) { a.must(os.Truncate(c.Dir+".json", 0)) },
		"in a closed folder":   func(a *agent, c *notes.Copy) { a.must(os.Chmod(c.Dir, 0)) },
		"after half of a save": func(a *agent, _ *notes.Copy) { a.write(a.spec.Dir, files{"notes/.belay-staged": "ha"}) },
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t)
			a.save(a.open("earlier", files{"old": "old"}))
			damage(a, a.open("next", files{"new": "new"}))
			a.wantNotes(files{"old": "old", "new": "new"})
		})
	}
}

func TestSeedFilesJoinOnceAndAgainWhenTheyChange(t *testing.T) {
	a := newAgent(t)
	a.spec.Seed = t.TempDir()
	a.write(a.spec.Seed, files{a.spec.Entry: "no note", "edited": "seed", "deleted": "seed", "withdrawn": "seed"})
	c := a.open("one", files{"edited": "mine"})
	a.must(os.Remove(filepath.Join(c.Dir, "deleted")))
	a.save(c)
	a.wantNotes(files{"edited": "mine", "withdrawn": "seed"})

	a.write(a.spec.Seed, files{"edited": "newer seed"})
	a.must(os.Remove(filepath.Join(a.spec.Seed, "withdrawn")))
	a.wantNotes(files{"edited": "newer seed", aside("edited", "mine"): "mine"})
}

func TestASeedThatDoesNotFitStillLetsARunStart(t *testing.T) {
	a := newAgent(t)
	a.save(a.open("one", files{"note": "kept"}))
	a.spec.Seed = t.TempDir()
	a.write(a.spec.Seed, files{"large": ""})
	a.must(os.Truncate(filepath.Join(a.spec.Seed, "large"), notes.MaxBytes))
	a.wantNotes(files{"note": "kept"}, "do not fit", "256 MiB")
}
