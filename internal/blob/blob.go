// Package blob stores bytes under keys, and content under its hash.
package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrNotFound is wrapped by every error about a key that holds nothing.
var ErrNotFound = errors.New("no such blob")

// ErrUnavailable is wrapped by errors of the store itself, such as a network failure. A later attempt may succeed.
var ErrUnavailable = errors.New("the blob store is unavailable")

// Store keeps blobs. Its methods are safe for concurrent use.
//
// A key is up to 512 bytes of segments joined by slashes. A segment is up to 255 ASCII letters,
// digits, dots, underscores and hyphens, and does not start with a dot. No key may be the folder
// of another, and none may differ from another only by case.
type Store interface {
	// Put stores all of r under key, replacing what was there, and returns its size. Readers see
	// the old blob or the whole new one. Once Put succeeds, the blob outlives a power failure.
	Put(ctx context.Context, key string, r io.Reader) (int64, error)
	// Open reads up to length bytes from offset, or to the end if length is negative.
	// A range past the end is cut short, or empty.
	Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	// Size is the blob's length in bytes.
	Size(ctx context.Context, key string) (int64, error)
	// Delete removes the blob. Deleting a missing blob succeeds.
	Delete(ctx context.Context, key string) error
	// Walk passes each key below a folder to see, in no fixed order, and stops at the first error.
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

// contextReader ends a long copy when its context does.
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
