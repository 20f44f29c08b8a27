package bundle

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/testenv"
)

// unsealed makes path writable while change runs and then restores its mode, so that the mode does not reveal the change.
func unsealed(path string, change func() error) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return errors.Join(os.Chmod(path, 0o700), change(), os.Chmod(path, info.Mode()), os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func changeAByte(f *fixture) error {
	return unsealed(f.path("SKILL.md"), func() error { return os.WriteFile(f.path("SKILL.md"), []byte("jello\n"), 0) })
}

func damages() map[string]func(*fixture) error {
	inFolder := func(folder string, change func(f *fixture) error) func(*fixture) error {
		return func(f *fixture) error { return unsealed(f.path(folder), func() error { return change(f) }) }
	}
	linkInPlaceOf := func(name string) func(*fixture) error {
		return func(f *fixture) error {
			// The link points to an identical, undamaged copy.
			twin := newFixture(f.t)
			twin.use()
			return errors.Join(removeAll(f.path(name)), os.Symlink(twin.path(name), f.path(name)))
		}
	}
	manifestPath := func(f *fixture) string { return f.statePath(sampleDigest, manifestSuffix) }
	return map[string]func(*fixture) error{
		"a byte changed with size and mtime kept": changeAByte,

		"a file added":      inFolder("scripts", func(f *fixture) error { return os.WriteFile(f.path("scripts/extra"), nil, ModeFile) }),
		"a folder added":    inFolder("", func(f *fixture) error { return os.Mkdir(f.path("extra"), 0) }),
		"a file removed":    inFolder("a&b", func(f *fixture) error { return os.Remove(f.path("a&b/é.txt")) }),
		"a file renamed":    inFolder("", func(f *fixture) error { return os.Rename(f.path("SKILL.md"), f.path("OTHER.md")) }),
		"a link for a file": inFolder("", linkInPlaceOf("SKILL.md")),
		"a linked folder":   inFolder("", linkInPlaceOf("scripts")),
		"a linked tree":     linkInPlaceOf(""),
		"a pipe for a file": inFolder("a&b", func(f *fixture) error {
			return errors.Join(os.Remove(f.path("a&b/é.txt")), syscall.Mkfifo(f.path("a&b/é.txt"), ModeFile))
		}),
		"a file's mode changed": func(f *fixture) error { return os.Chmod(f.path("SKILL.md"), ModeExecutable) },
		"a file made setuid":    func(f *fixture) error { return os.Chmod(f.path("scripts/run.sh"), os.ModeSetuid|ModeExecutable) },
		"a folder opened":       func(f *fixture) error { return os.Chmod(f.path("scripts"), 0o755) },
		"the tree closed":       func(f *fixture) error { return os.Chmod(f.path(""), 0) },
		"the tree removed":      func(f *fixture) error { return removeAll(f.path("")) },
		"the cache removed":     func(f *fixture) error { return removeAll(f.dir) },
		"the manifest removed":  func(f *fixture) error { return os.Remove(manifestPath(f)) },
		"the manifest cut short": func(f *fixture) error {
			return unsealed(manifestPath(f), func() error { return os.Truncate(manifestPath(f), 100) })
		},
	}
}

func TestDamageIsNoticedAndRebuilt(t *testing.T) {
	for name, damage := range damages() {
		for when, restart := range map[string]bool{"while running": false, "across a restart": true} {
			t.Run(name+" "+when, func(t *testing.T) {
				f := newFixture(t)
				f.use()
				f.settle()
				must(t, damage(f))
				if restart {
					f = fixtureIn(t, f.dir)
				}
				f.use()
				f.wantOneTidyTree()
				if kept, err := os.ReadFile(f.statePath(sampleDigest, manifestSuffix)); manifest.Digest(kept) != f.ref.ManifestDigest {
					t.Errorf("the manifest is not whole (%v)", err)
				}
			})
		}
	}
}

// Root ignores file permissions, so only an ordinary user can show that building, repair and garbage collection cope with
// the cache's read-only folders.
func TestTheCacheWorksForAUserWhoIsNotRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests are running as such a user")
	}
	const nobody = 65534
	dir := testenv.TempDir(t)
	program, err := os.ReadFile(executable(t))
	must(t, errors.Join(err, os.Chmod(filepath.Dir(dir), 0o755), os.Chown(dir, nobody, nobody), os.WriteFile(dir+"/test", program, 0o755)))
	cmd := exec.CommandContext(t.Context(), dir+"/test", "-test.run=Damage|Repair|Collect|Kill")
	cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir, quickExit}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestRepairKeepsTheFolderThatALiveRunHolds(t *testing.T) {
	f := newFixture(t)
	live, err := f.Use(t.Context(), f.ref)
	must(t, err)
	defer live.Release()
	held, err := os.OpenRoot(live.Dir)
	must(t, err)
	defer held.Close()

	must(t, changeAByte(f))
	f.use()

	if text, err := held.ReadFile("SKILL.md"); string(text) != "hello\n" {
		t.Errorf("the live run reads %q (%v)", text, err)
	}
}

func TestADamagedBlobIsNamedAndNeverLaidOut(t *testing.T) {
	for _, content := range []string{"jello\n", "hello", "hello\n\n"} {
		f := newFixture(t)
		f.store.blobs.Store(manifest.Digest([]byte("hello\n")), []byte(content))
		_, err := f.Use(t.Context(), f.ref)
		wantFault(t, err, fault.Conflict, "SKILL.md", "damaged")
		f.wantOnDisk("D.build", "D.use")
	}
}
