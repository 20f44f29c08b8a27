package bundle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/manifest"
)

// settle uses the cached tree until the file system's clock has moved past the time at which the tree was built. From then
// on the cache trusts the files' timestamps and does not hash them again.
func (f *fixture) settle() {
	for !f.t.Failed() && slices.Contains(*f.memory.lookup(f.ref).stamps.Load(), stamp{}) {
		f.use()
	}
}

func TestAWholeTreeIsReusedWithoutItsSource(t *testing.T) {
	f := newFixture(t)
	f.use()
	restarted := fixtureIn(t, f.dir)
	for _, f := range []*fixture{f, restarted} {
		f.store.opens.Store(0)
		f.use()
		if opens := f.store.opens.Load(); opens > 0 {
			t.Errorf("reuse fetched %d blobs", opens)
		}
	}
}

func TestAHashIsSkippedOnlyWhileTheStampIsUnchanged(t *testing.T) {
	f := newFixture(t)
	f.use()
	f.settle()
	// The expected hash is now wrong, so the check passes only if it skips hashing this file.
	f.memory.lookup(f.ref).manifest.Files[0].SHA256 = sampleDigest
	use, err := takeLock(f.statePath(sampleDigest, useSuffix), syscall.LOCK_SH)
	must(t, err)
	defer use.unlock()
	must(t, f.verify(t.Context(), f.ref, use))

	must(t, os.Chmod(f.path("SKILL.md"), ModeFile)) // changes only the ctime
	if err := f.verify(t.Context(), f.ref, use); !errors.Is(err, errWrongHash) {
		t.Errorf("verify = %v, want the file hashed", err)
	}
}

func TestAStampFromTheCurrentTickIsNotTrusted(t *testing.T) {
	s := stamp{inode: 1, ctime: 100}
	for now, want := range map[clock]stamp{99: {}, 100: {}, 101: s} {
		if got := now.settled(s); got != want {
			t.Errorf("at %d: got %+v, want %+v", now, got, want)
		}
	}
}

func TestAWaitForABuilderEndsWithItsContext(t *testing.T) {
	f := newFixture(t)
	path := f.statePath(sampleDigest, buildSuffix)
	builder, err := takeLock(path, syscall.LOCK_EX)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := waitForLock(ctx, path, syscall.LOCK_EX); !errors.Is(err, context.Canceled) {
		t.Errorf("waitForLock = %v, want context.Canceled", err)
	}
	builder.unlock()
	f.use()
}

func TestACancelledBuildLeavesNoTree(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.reached = func(step) { cancel() }
	if _, err := f.Use(ctx, f.ref); !errors.Is(err, context.Canceled) {
		t.Errorf("Use = %v, want context.Canceled", err)
	}
	f.wantOnDisk("D.build", "D.use")
	f.wantCollected(time.Hour, 0)
	f.wantOnDisk()
}

func (f *fixture) wantCollected(idle time.Duration, want int) {
	f.t.Helper()
	if removed, err := f.Collect(f.t.Context(), idle); err != nil || removed != want {
		f.t.Errorf("Collect(%v) = %d, %v; want %d", idle, removed, err, want)
	}
}

func TestCollectionTakesOnlyWhatIsIdleAndUnused(t *testing.T) {
	f := newFixture(t)
	age := func() {
		longAgo := time.Now().Add(-48 * time.Hour)
		must(t, os.Chtimes(f.statePath(sampleDigest, useSuffix), longAgo, longAgo))
	}
	first, err := f.Use(t.Context(), f.ref)
	must(t, err)
	second, err := f.Use(t.Context(), f.ref)
	must(t, err)
	first.Release()
	first.Release()
	age()
	f.wantCollected(0, 0)

	second.Release()
	f.wantCollected(24*time.Hour, 0)
	f.wantOneTidyTree()

	age()
	must(t, os.WriteFile(f.dir+"/notes.txt", nil, 0o600))
	f.wantCollected(24*time.Hour, 1)
	f.wantOnDisk("notes.txt")
	f.use()
}

func TestMemoryForgetsTheLeastRecentlyUsed(t *testing.T) {
	var m inventoryCache
	ref := func(i int) manifest.Bundle {
		return manifest.Bundle{Digest: fmt.Sprint(i), FileCount: rememberedFiles / 2}
	}
	for _, i := range []int{1, 2, 1, 3} {
		m.put(&inventory{ref: ref(i)})
	}
	if m.lookup(ref(1)) == nil || m.lookup(ref(2)) != nil || m.lookup(ref(3)) == nil {
		t.Errorf("remembered %d inventories, and not the right ones", len(m.recent))
	}
}
