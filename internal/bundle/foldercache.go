package bundle

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
)

// Content is a store that bundles are both saved to and read from.
type Content interface {
	Source
	Sink
	Has(ctx context.Context, digest string, size int64) (bool, error)
}

// snapshotAttempts is how often a snapshot is tried if files change while it reads them, as when an editor saves.
const snapshotAttempts = 3

// FolderCache saves files from disk as bundles, and skips reading them if they have not changed. A cache hit requires that
// every file has the same stamp as before, and that every blob is still stored.
type FolderCache struct {
	content    Content
	maxEntries int
	now        func() time.Time

	mu sync.Mutex
	// recent has the latest use last.
	recent []folderEntry
}

type folderEntry struct {
	listing listingSum
	ref     manifest.Bundle
}

// listingSum is a hash of the paths and stamps of a set of files. It is the cache's key.
type listingSum [sha256.Size]byte

// NewFolderCache remembers up to maxEntries bundles, in about 200 bytes each.
func NewFolderCache(content Content, maxEntries int) *FolderCache {
	return &FolderCache{content: content, maxEntries: maxEntries, now: time.Now}
}

// Snapshot saves a folder as a bundle, leaving out entries whose name is in skip. It refuses links and special files.
func (c *FolderCache) Snapshot(ctx context.Context, dir string, skip ...string) (manifest.Bundle, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return manifest.Bundle{}, unreadable(dir, err)
	}
	defer root.Close()
	for attempt := 1; ; attempt++ {
		inputs, err := ReadDir(root, skip...)
		if err != nil {
			return manifest.Bundle{}, err
		}
		if ref, err := c.Save(ctx, inputs); !fault.Is(err, fault.Conflict) || attempt == snapshotAttempts {
			return ref, err
		}
	}
}

// Save is the function Save, with caching if all inputs come from Listed. It fails with fault.Conflict if one of those
// changes between being listed and being read.
func (c *FolderCache) Save(ctx context.Context, inputs []Input) (manifest.Bundle, error) {
	if slices.ContainsFunc(inputs, func(input Input) bool { return input.listed == nil }) {
		return Save(ctx, c.content, inputs)
	}
	listing := sumOf(inputs)
	if ref, known := c.lookup(listing); known && c.stillStored(ctx, ref) {
		return ref, nil
	}
	began := c.now()
	ref, err := Save(ctx, c.content, inputs)
	if err != nil {
		return manifest.Bundle{}, err
	}
	settled := true
	for _, input := range inputs {
		if !input.listed.unchanged() {
			return manifest.Bundle{}, changedWhileRead(input.Path)
		}
		settled = settled && input.listed.settledAt(began)
	}
	if settled {
		c.put(folderEntry{listing, ref})
	}
	return ref, nil
}

func sumOf(inputs []Input) listingSum {
	hash := sha256.New()
	for _, input := range inputs {
		fmt.Fprintf(hash, "%q %t %d\n", input.Path, input.Executable, input.listed.stamp)
	}
	return listingSum(hash.Sum(nil))
}

// stillStored reports whether all of a bundle's blobs are stored. Any error counts as a miss, since saving again either
// repairs the store or reports the error.
func (c *FolderCache) stillStored(ctx context.Context, ref manifest.Bundle) bool {
	m, err := Load(ctx, c.content, ref)
	return err == nil && !slices.ContainsFunc(m.Files, func(file File) bool {
		has, _ := c.content.Has(ctx, file.SHA256, file.Size)
		return !has
	})
}

func (c *FolderCache) lookup(listing listingSum) (manifest.Bundle, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.recent, func(entry folderEntry) bool { return entry.listing == listing })
	if i < 0 {
		return manifest.Bundle{}, false
	}
	entry := c.recent[i]
	c.recent = append(slices.Delete(c.recent, i, i+1), entry)
	return entry.ref, true
}

func (c *FolderCache) put(entry folderEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = append(slices.DeleteFunc(c.recent, func(other folderEntry) bool { return other.listing == entry.listing }), entry)
	if len(c.recent) > c.maxEntries {
		c.recent = slices.Delete(c.recent, 0, 1)
	}
}
