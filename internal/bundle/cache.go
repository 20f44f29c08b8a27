package bundle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/belay/belay/internal/manifest"
)

// Cache unpacks bundles into a folder. Several goroutines and processes may share the folder.
type Cache struct {
	dir    string
	source Source
	memory inventoryCache
	// reached is called after each step that changes the disk, so that tests can kill the process there.
	reached func(step)
}

// NewCache keeps trees in dir and builds them from source.
func NewCache(dir string, source Source) (*Cache, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("open the bundle folder: %w", err)
	}
	c := &Cache{dir: dir, source: source, reached: func(step) {}}
	if err := os.MkdirAll(c.stateDir(), 0o700); err != nil {
		return nil, fmt.Errorf("make the bundle folder: %w", err)
	}
	return c, nil
}

// Tree is a verified bundle on disk. Collect does not remove it until it is released.
type Tree struct {
	// Dir is absolute.
	Dir string

	use     *lock
	release sync.Once
}

// Release ends this use of the tree. Calling it again does nothing.
func (t *Tree) Release() {
	t.release.Do(func() {
		_, _ = t.use.touch() // on error the idle time counts from the start of this use
		t.use.unlock()
	})
}

// Use returns the bundle's tree, verified, building it if it is missing or damaged.
func (c *Cache) Use(ctx context.Context, ref manifest.Bundle) (*Tree, error) {
	if err := errors.Join(ctx.Err(), checkRef(ref)); err != nil {
		return nil, err
	}
	use, err := waitForLock(ctx, c.statePath(ref.Digest, useSuffix), syscall.LOCK_SH)
	if err != nil {
		return nil, fmt.Errorf("lock bundle %s: %w", ref.Digest, err)
	}
	if err = c.verify(ctx, ref, use); isDamage(err) {
		err = c.repair(ctx, ref, use)
	}
	if err != nil {
		use.unlock()
		return nil, fmt.Errorf("lay out bundle %s: %w", ref.Digest, err)
	}
	return &Tree{Dir: c.treeDir(ref.Digest), use: use}, nil
}

func (c *Cache) repair(ctx context.Context, ref manifest.Bundle, use *lock) error {
	building, err := waitForLock(ctx, c.statePath(ref.Digest, buildSuffix), syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer building.unlock()
	// The previous holder of the lock may have repaired the tree already.
	if err := c.verify(ctx, ref, use); !isDamage(err) {
		return err
	}
	m, err := Load(ctx, c.source, ref)
	if err != nil {
		return err
	}
	return c.build(ctx, newInventory(ref, m), use)
}

// isDamage reports whether a failed verification means that the tree is damaged. Cancellation and lack of resources do not,
// and a rebuild would not help.
func isDamage(err error) bool {
	for _, other := range []error{context.Canceled, context.DeadlineExceeded, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM} {
		if errors.Is(err, other) {
			return false
		}
	}
	return err != nil
}

const stateName = ".state"

// The suffixes of a bundle's files in the state folder.
const (
	manifestSuffix = ".json"
	useSuffix      = ".use"
	buildSuffix    = ".build"
	stagingSuffix  = ".staging"
)

func (c *Cache) treeDir(digest string) string { return filepath.Join(c.dir, digest) }

func (c *Cache) stateDir() string { return filepath.Join(c.dir, stateName) }

func (c *Cache) statePath(digest, suffix string) string {
	return filepath.Join(c.stateDir(), digest+suffix)
}
