package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"sync"
)

var errWrongHash = errors.New("the content does not match its hash")

var copyBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// copyVerified copies all of r to w, and fails if those bytes do not have the digest.
func copyVerified(w io.Writer, r io.Reader, digest string) error {
	buffer := copyBuffers.Get().(*[128 << 10]byte)
	defer copyBuffers.Put(buffer)
	hash := sha256.New()
	if _, err := io.CopyBuffer(io.MultiWriter(hash, w), r, buffer[:]); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != digest {
		return errWrongHash
	}
	return nil
}
