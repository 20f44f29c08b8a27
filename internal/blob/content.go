package blob

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// ErrCorrupt is wrapped by the error for content that no longer matches its digest.
var ErrCorrupt = errors.New("the stored bytes do not match their digest")

// inMemoryBytes is the most that Add buffers in memory. Larger content is spooled to a temporary file.
const inMemoryBytes = 1 << 20

// ContentFolder is the folder of the store in which Content keeps its blobs. Nothing in it is ever deleted.
const ContentFolder = "sha256"

// Content is content-addressed storage. It stores each distinct blob once, under its lowercase hex SHA-256.
type Content struct {
	store Store
}

// NewContent returns a Content that stores its blobs in store, under keys that start with "sha256/".
func NewContent(store Store) *Content { return &Content{store: store} }

// Add stores all of r, in constant memory, unless the same bytes are already there.
func (c *Content) Add(ctx context.Context, r io.Reader) (digest string, size int64, err error) {
	r = contextReader{ctx, r}
	head, err := io.ReadAll(io.LimitReader(r, inMemoryBytes))
	if err != nil {
		return "", 0, err
	}
	if len(head) < inMemoryBytes {
		digest, err = c.AddBytes(ctx, head)
		return digest, int64(len(head)), err
	}
	return c.addSpooled(ctx, io.MultiReader(bytes.NewReader(head), r))
}

// addSpooled copies r to a temporary file before storing it, because the key is the digest, which is known only after the
// last byte.
func (c *Content) addSpooled(ctx context.Context, r io.Reader) (digest string, size int64, err error) {
	spool, err := os.CreateTemp("", "belay-blob-")
	if err != nil {
		return "", 0, fmt.Errorf("spool a large blob (set TMPDIR to a writable folder): %w", err)
	}
	defer spool.Close()
	// Unlink the file at once, so that a crash cannot leave it behind.
	if err := os.Remove(spool.Name()); err != nil {
		return "", 0, err
	}
	hash := sha256.New()
	if size, err = io.Copy(io.MultiWriter(spool, hash), r); err != nil {
		return "", 0, err
	}
	digest = hex.EncodeToString(hash.Sum(nil))
	return digest, size, c.putIfAbsent(ctx, digest, size, io.NewSectionReader(spool, 0, size))
}

// AddBytes stores data unless it is already there, and returns its digest.
func (c *Content) AddBytes(ctx context.Context, data []byte) (string, error) {
	digest := digestOf(data)
	return digest, c.putIfAbsent(ctx, digest, int64(len(data)), bytes.NewReader(data))
}

func (c *Content) putIfAbsent(ctx context.Context, digest string, size int64, r io.Reader) error {
	if has, err := c.Has(ctx, digest, size); has || err != nil {
		return err
	}
	_, err := c.store.Put(ctx, contentKey(digest), r)
	return err
}

// Has reports whether content of this digest and size is stored, without reading it.
func (c *Content) Has(ctx context.Context, digest string, size int64) (bool, error) {
	if !isDigest(digest) {
		return false, nil
	}
	stored, err := c.store.Size(ctx, contentKey(digest))
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil && stored == size, err
}

// Open streams content without verifying it, for a caller that hashes what it reads.
func (c *Content) Open(ctx context.Context, digest string) (io.ReadCloser, error) {
	return c.OpenRange(ctx, digest, 0, -1)
}

// OpenRange is like Open, for a byte range. offset and length are as in Store.Open.
func (c *Content) OpenRange(ctx context.Context, digest string, offset, length int64) (io.ReadCloser, error) {
	if !isDigest(digest) {
		return nil, fmt.Errorf("%q is not a lowercase hex SHA-256: %w", digest, ErrNotFound)
	}
	return c.store.Open(ctx, contentKey(digest), offset, length)
}

// Read returns the whole content, verified against its digest.
func (c *Content) Read(ctx context.Context, digest string) ([]byte, error) {
	r, err := c.Open(ctx, digest)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, fmt.Errorf("read blob %s: %w", digest, err)
	}
	if digestOf(data) != digest {
		return nil, fmt.Errorf("read blob %s: %w; restore it from a backup", digest, ErrCorrupt)
	}
	return data, nil
}

func isDigest(text string) bool {
	return len(text) == 2*sha256.Size && strings.Trim(text, "0123456789abcdef") == ""
}

func contentKey(digest string) string { return ContentFolder + "/" + digest[:2] + "/" + digest }

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
