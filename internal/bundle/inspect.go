package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/belay/belay/internal/manifest"
)

// Damage says how a tree on disk differs from its bundle.
type Damage struct{ cause error }

func (d Damage) Error() string { return d.cause.Error() }

// Cached lists the digests of the trees in a cache's folder, in order.
func Cached(dir string) (digests []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if isDigest(entry.Name()) {
			digests = append(digests, entry.Name())
		}
	}
	return digests, err
}

// Inspect checks a bundle's tree in a cache's folder, if it is there, and returns a Damage if it differs. Unlike Use, it
// hashes every file, repairs nothing, and does not count as a use.
func Inspect(ctx context.Context, dir, digest string) (present bool, err error) {
	if !isDigest(digest) {
		return false, nil
	}
	c := &Cache{dir: dir}
	if present, err = c.inspect(ctx, digest); !isDamage(err) {
		return present, err
	}
	// A tree that is being built or removed looks damaged, so wait for its locks and look again.
	for _, suffix := range []string{useSuffix, buildSuffix} {
		held, err := waitForLock(ctx, c.statePath(digest, suffix), syscall.LOCK_SH)
		if err != nil {
			return present, fmt.Errorf("lock bundle %s: %w", digest, err)
		}
		defer held.unlock()
	}
	if present, err = c.inspect(ctx, digest); isDamage(err) {
		err = Damage{err}
	}
	return present, err
}

func (c *Cache) inspect(ctx context.Context, digest string) (present bool, err error) {
	if _, err := os.Lstat(c.treeDir(digest)); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	cache, err := os.OpenRoot(c.dir)
	if err != nil {
		return true, err
	}
	defer cache.Close()
	m, err := readOwnManifest(cache, digest)
	if err != nil {
		return true, fmt.Errorf("its manifest: %w", err)
	}
	v := verifier{files: m.Files, stamps: make([]stamp, len(m.Files))}
	return true, v.checkFolder(ctx, cache, digest, newInventory(m.Ref(), m).folders[0])
}

// readOwnManifest reads a cached manifest and verifies it against digest, which is the hash of its file list.
func readOwnManifest(cache *os.Root, digest string) (*Manifest, error) {
	file, err := cache.OpenFile(stateName+"/"+digest+manifestSuffix, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxManifestBytes))
	if err != nil {
		return nil, err
	}
	var stored Manifest
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, err
	}
	m, err := NewManifest(stored.Files)
	if err == nil && (m.Digest != digest || m.Ref().ManifestDigest != manifest.Digest(data)) {
		err = errors.New("it was changed")
	}
	return m, err
}
