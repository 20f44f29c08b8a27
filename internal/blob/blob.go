// Package blob stores blobs on disk or in S3. A Store addresses them by key, and Content addresses them by their SHA-256.
package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrNotFound is wrapped by the error for a key that has no blob.
var ErrNotFound = errors.New("no such blob")

// ErrUnavailable is wrapped by errors of the store itself, such as a network failure. A later attempt may succeed.
var ErrUnavailable = errors.New("the blob store is unavailable")

// Store is a key-value store for blobs. Its methods are safe for concurrent use.
//
// A key is at most 512 bytes long, and consists of segments joined by slashes. A segment is at most 255 ASCII letters,
// digits, dots, underscores and hyphens, and does not start with a dot. No key may be a parent folder of another key, and no
// two keys may differ only by case.
type Store interface {
	// Put stores all of r under key, replacing any existing blob, and returns the size. Readers see either the old blob or
	// the complete new one. Once Put succeeds, the blob survives a power failure.
	Put(ctx context.Context, key string, r io.Reader) (int64, error)
	// Open returns a reader for at most length bytes from offset, or for the rest of the blob if length is negative. A range
	// that extends past the end is truncated, and may be empty.
	Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	// Size is the blob's length in bytes.
	Size(ctx context.Context, key string) (int64, error)
	// Delete removes the blob. Deleting a missing blob succeeds.
	Delete(ctx context.Context, key string) error
	// Walk calls see for each key under folder, in no fixed order, and stops at the first error.
	Walk(ctx context.Context, folder string, see func(key string) error) error
}

const (
	maxKeyBytes     = 512
	maxSegmentBytes = 255
)

func checkKey(key string) error {
	if len(key) > maxKeyBytes {
		return fmt.Errorf("blob key is %d bytes long; the limit is %d", len(key), maxKeyBytes)
	}
	for segment := range strings.SplitSeq(key, "/") {
		if segment == "" || len(segment) > maxSegmentBytes || segment[0] == '.' || strings.ContainsFunc(segment, foreignToKeys) {
			return fmt.Errorf("blob key %q is not valid: use letters, digits, dots, underscores and hyphens between slashes, with no leading dot",
				key)
		}
	}
	return nil
}

func foreignToKeys(r rune) bool {
	switch {
	case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
		return false
	default:
		return r != '.' && r != '_' && r != '-'
	}
}

// contextReader is a reader that fails once its context is cancelled, which interrupts a long copy.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
