package bundle

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
)

// watchedFolders is a FolderCache that treats every file as old enough to cache, and whose store counts the blobs written to it.
type watchedFolders struct {
	*blob.Content
	t        *testing.T
	cache    *FolderCache
	blobs    string
	adds     atomic.Int64
	afterAdd func()
}

func newWatchedFolders(t *testing.T, maxEntries int) *watchedFolders {
	w := &watchedFolders{t: t, blobs: t.TempDir(), afterAdd: func() {}}
	disk, err := blob.NewDisk(w.blobs)
	w.must(err)
	w.Content, w.cache = blob.NewContent(disk), NewFolderCache(w, maxEntries)
	w.cache.now = func() time.Time { return time.Now().Add(time.Hour) }
	return w
}

func (w *watchedFolders) Add(ctx context.Context, r io.Reader) (string, int64, error) {
	w.adds.Add(1)
	defer w.afterAdd()
	return w.Content.Add(ctx, r)
}

func (w *watchedFolders) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *watchedFolders) folder(text string) string {
	dir := w.t.TempDir()
	w.must(os.WriteFile(filepath.Join(dir, "a.md"), []byte(text), 0o644))
	return dir
}

// rewrite keeps the file's size and mtime, and returns once its ctime has moved.
func (w *watchedFolders) rewrite(dir, text string) {
	path := filepath.Join(dir, "a.md")
	before, err := os.Stat(path)
	w.must(err)
	for after := before; stampOfInfo(after) == stampOfInfo(before); {
		w.must(os.WriteFile(path, []byte(text), 0o644))
		w.must(os.Chtimes(path, time.Time{}, before.ModTime()))
		after, err = os.Stat(path)
		w.must(err)
	}
}

func (w *watchedFolders) snapshot(dir string, wantRead bool) manifest.Bundle {
	w.t.Helper()
	before := w.adds.Load()
	ref, err := w.cache.Snapshot(w.t.Context(), dir)
	w.must(err)
	if read := w.adds.Load() > before; read != wantRead {
		w.t.Errorf("the folder was read: %v, want %v", read, wantRead)
	}
	return ref
}

func TestFolderIsReadAgainOnlyWhenEitherEndChanged(t *testing.T) {
	w := newWatchedFolders(t, 8)
	dir := w.folder("one")
	first := w.snapshot(dir, true)
	if again := w.snapshot(dir, false); again != first {
		t.Errorf("a hit gave %v, want %v", again, first)
	}
	for _, digest := range []string{manifest.Digest([]byte("one")), first.ManifestDigest} {
		w.must(os.Remove(filepath.Join(w.blobs, "sha256", digest[:2], digest)))
		w.snapshot(dir, true)
	}
	w.rewrite(dir, "two")
	if w.snapshot(dir, true) == first {
		t.Error("a change that kept size and mtime went unnoticed")
	}
	w.must(os.WriteFile(filepath.Join(dir, "b.md"), nil, 0o644))
	if ref := w.snapshot(dir, true); ref.FileCount != 2 {
		t.Errorf("the bundle has %d files, want the added one too", ref.FileCount)
	}
}

func TestFolderThatChangesWhileItIsReadIsReadAgain(t *testing.T) {
	w := newWatchedFolders(t, 8)
	dir := w.folder("one")
	w.afterAdd = func() {
		w.afterAdd = func() {}
		w.rewrite(dir, "two")
	}
	if got, want := w.snapshot(dir, true), w.snapshot(w.folder("two"), true); got != want {
		t.Errorf("got the bundle %v, want that of the new text", got)
	}
	w.afterAdd = func() { w.rewrite(dir, "six") }
	w.afterAdd()
	if _, err := w.cache.Snapshot(t.Context(), dir); !fault.Is(err, fault.Conflict) {
		t.Errorf("a folder that never rests gave %v, want a conflict", err)
	}
}

func TestFolderChangedWithinTheClocksTickIsNotRemembered(t *testing.T) {
	w := newWatchedFolders(t, 8)
	written := time.Now()
	w.cache.now = func() time.Time { return written }
	dir := w.folder("one")
	w.snapshot(dir, true)
	w.snapshot(dir, true)
}

func TestFolderCacheForgetsTheLeastRecentlyUsed(t *testing.T) {
	w := newWatchedFolders(t, 2)
	a, b, c := w.folder("a"), w.folder("b"), w.folder("c")
	w.snapshot(a, true)
	w.snapshot(b, true)
	w.snapshot(a, false)
	w.snapshot(c, true)
	w.snapshot(a, false)
	w.snapshot(b, true)
}

func TestSnapshotRefusesALink(t *testing.T) {
	w := newWatchedFolders(t, 2)
	dir := w.folder("a")
	w.must(os.Symlink("a.md", filepath.Join(dir, "b.md")))
	if _, err := w.cache.Snapshot(t.Context(), dir); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), `"b.md" is a link`) {
		t.Errorf("got %v, want the link refused by name", err)
	}
}
