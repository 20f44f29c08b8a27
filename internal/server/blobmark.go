package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/store"
)

// ErrOtherBlobs says that the blob store is not the one that belongs to the database.
var ErrOtherBlobs = errors.New("this is not the blob store that the database was first used with")

// OtherBlobsAdvice is the next step after ErrOtherBlobs.
const OtherBlobsAdvice = "give every server the same BELAY_BLOB_URL, and move blobs from a disk to that bucket with " +
	"`belay backup` and `belay restore`"

// requireSharedBlobs fails if the servers of a PostgreSQL database keep their blobs somewhere else. The first server stores a
// mark of random bytes, and the database keeps its digest. The mark is ordinary content, so a backup or a copy carries it along.
func (s *Server) requireSharedBlobs(ctx context.Context, content *blob.Content) error {
	if s.config.DatabaseURL == "" {
		return nil
	}
	digest, err := s.store.GetBlobMark(ctx)
	if store.IsNoRows(err) {
		digest, err = s.markBlobs(ctx, content)
	}
	if err != nil {
		return err
	}
	if err = findMark(ctx, content, digest); errors.Is(err, ErrOtherBlobs) {
		return fault.New(fault.Usage, "%w; %s", err, OtherBlobsAdvice)
	}
	return err
}

// markBlobs returns the digest of the database's mark, which is another server's if that one was first.
func (s *Server) markBlobs(ctx context.Context, content *blob.Content) (first string, err error) {
	own, err := content.AddBytes(ctx, []byte("belay blob store "+rand.Text()))
	if err != nil {
		return "", fmt.Errorf("write to the blob store: %w", err)
	}
	err = s.store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) (err error) {
		if err := tx.InsertBlobMark(ctx, own); err != nil {
			return err
		}
		first, err = tx.GetBlobMark(ctx)
		return err
	})
	return first, err
}

// CheckBlobMark returns ErrOtherBlobs if the configured blob store lacks the database's mark. It changes nothing.
func (c Config) CheckBlobMark(ctx context.Context, digest string) error {
	if c.DatabaseURL == "" || digest == "" {
		return nil
	}
	if _, err := os.Stat(c.Home.Path(home.BlobsDir)); c.BlobURL == "" && errors.Is(err, os.ErrNotExist) {
		return ErrOtherBlobs
	}
	blobs, err := c.OpenBlobs(ctx)
	if err != nil {
		return err
	}
	return findMark(ctx, blob.NewContent(blobs), digest)
}

func findMark(ctx context.Context, content *blob.Content, digest string) error {
	mark, err := content.Open(ctx, digest)
	if errors.Is(err, blob.ErrNotFound) {
		return ErrOtherBlobs
	} else if err != nil {
		return fmt.Errorf("read from the blob store: %w", err)
	}
	return mark.Close()
}
