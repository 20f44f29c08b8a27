package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"
)

// Collect removes each tree that is not in use and has been unused for idle, and whatever killed builds left behind. It
// returns the number of trees removed, and goes on after a failure.
func (c *Cache) Collect(ctx context.Context, idle time.Duration) (removed int, err error) {
	digests, err := c.digestsOnDisk()
	if err != nil {
		return 0, fmt.Errorf("list bundles: %w", err)
	}
	var failures []error
	for digest := range digests {
		if err := ctx.Err(); err != nil {
			return removed, err
		}
		hadTree, err := c.collect(digest, idle)
		if err != nil {
			failures = append(failures, fmt.Errorf("collect bundle %s: %w", digest, err))
		} else if hadTree {
			removed++
		}
	}
	return removed, errors.Join(failures...)
}

func (c *Cache) digestsOnDisk() (map[string]bool, error) {
	digests := map[string]bool{}
	for _, dir := range []string{c.dir, c.stateDir()} {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if digest, _, _ := strings.Cut(entry.Name(), "."); isDigest(digest) {
				digests[digest] = true
			}
		}
	}
	return digests, nil
}

func (c *Cache) collect(digest string, idle time.Duration) (removedTree bool, err error) {
	// Builders hold the use lock too, so an exclusive lock on it excludes everyone.
	use, err := takeLock(c.statePath(digest, useSuffix), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer use.unlock()
	if err := removeAll(c.statePath(digest, stagingSuffix)); err != nil {
		return false, err
	}
	if _, err := os.Lstat(c.treeDir(digest)); !errors.Is(err, fs.ErrNotExist) {
		if unused, err := use.idleFor(); err != nil || unused < idle {
			return false, err
		}
		if err := removeAll(c.treeDir(digest)); err != nil {
			return false, err
		}
		removedTree = true
		c.reached(stepTreeRemoved)
	}
	c.memory.forget(digest)
	// Delete the use lock's file last, since once it is gone another process can create a new one and start using the bundle.
	for _, suffix := range []string{manifestSuffix, buildSuffix, useSuffix} {
		if err := removeAll(c.statePath(digest, suffix)); err != nil {
			return removedTree, err
		}
	}
	return removedTree, nil
}
