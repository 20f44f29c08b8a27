package asset

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// MaxUploadBytes limits the size of an upload, and the total size of the files in one tool call.
const MaxUploadBytes = 100 << 20

const uploadTimeout = 10 * time.Minute

// File is a file that is being uploaded. Its name and type are as the sender gave them, and may be empty.
type File struct {
	Name, ContentType string
	Content           io.Reader
}

// upload writes the blob, and then runs commit in the mutation's transaction. If that fails, or the request turns out to be
// a repeat, the blob is deleted.
func upload[T any](ctx context.Context, s *Service, actor control.Actor, companyID string, file File,
	commit func(context.Context, *store.Tx, db.Asset) (T, error),
) (none T, err error) {
	source := &errorRecordingReader{Reader: file.Content}
	content := bufio.NewReader(source)
	head, _ := content.Peek(sniffBytes) // source keeps the error
	row := NewRow(actor, companyID, KindUpload, file.Name, ContentType(file.ContentType, file.Name, head))
	if source.err != nil {
		return none, source.err
	}
	err = s.Store.Write(ctx, companyID, func(ctx context.Context, tx *store.Tx) error { return OpenSlot(ctx, tx, row, uploadTimeout) })
	if err != nil {
		return none, err
	}
	writing, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	if err := s.Put(writing, &row, content); source.err != nil {
		s.Discard(ctx, row.ID)
		return none, source.err
	} else if err != nil {
		return none, err // the write may still complete, so leave the slot for a sweep
	}
	result, err := control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (T, error) {
		row.CreatedAt = tx.Now
		return commit(ctx, tx, row)
	})
	if err != nil {
		s.Discard(ctx, row.ID)
	}
	return result, err
}

// NewRow returns the row for a new asset that the actor creates. Put fills in its size and hash.
func NewRow(actor control.Actor, companyID, kind, name, contentType string) db.Asset {
	return db.Asset{
		ID: store.NewID(), CompanyID: companyID, Kind: kind, Name: SafeName(name), ContentType: contentType,
		CreatedByAgentID: ptr.NonZero(actor.AgentID), CreatedByUserID: ptr.NonZero(actor.UserID), RunID: ptr.NonZero(actor.RunID()),
	}
}

// Put writes the blob of a row whose slot is open, and notes its size and hash.
func (s *Service) Put(ctx context.Context, row *db.Asset, content io.Reader) (err error) {
	hash := sha256.New()
	if row.ByteSize, err = s.Blobs.Put(ctx, Key(row.ID), io.TeeReader(content, hash)); err != nil {
		return fmt.Errorf("store asset %s: %w", row.ID, err)
	}
	row.Sha256 = hex.EncodeToString(hash.Sum(nil))
	return nil
}

// errorRecordingReader records its source's read error, so that upload can distinguish it from an error in the blob store.
type errorRecordingReader struct {
	io.Reader
	err error
}

func (r *errorRecordingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		r.err = err
	}
	return n, err
}
