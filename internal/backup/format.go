// Package backup writes a database and its blobs as one stream, and restores such a stream into SQLite or PostgreSQL.
//
// A backup consists of lines of JSON, and may be compressed with gzip. Each line is either an array, which is a table row,
// or an object with one of the fields of the type line. The first line is a header, and the last is a digest of all the
// earlier lines.
package backup

import (
	"crypto/sha256"
	"hash"
	"time"

	"github.com/belay/belay/internal/store"
)

const (
	formatName = "belay.backup.v1"
	keyMarks   = "master_key_marks"
	// chunkBytes is the maximum number of a blob's bytes on one line.
	chunkBytes = 192 << 10
	// maxLineBytes is the size limit of a line. It is well above the size of the largest row.
	maxLineBytes = 256 << 20
)

type line struct {
	Header *Header `json:"header,omitempty"`
	// Blob is the key of a blob whose content follows in Data lines. After those comes an End line with the checksum from blobSum.
	Blob string `json:"blob,omitempty"`
	Data []byte `json:"data,omitempty"`
	End  string `json:"end,omitempty"`
	// Table describes the table whose rows follow.
	Table *store.Table `json:"table,omitempty"`
	Job   *store.Job   `json:"job,omitempty"`
	// SHA256 is the digest of all earlier lines. It is set only on the last line.
	SHA256 string `json:"sha256,omitempty"`
}

// blobSum starts the checksum of a blob: a SHA-256 of its key and a newline, to which the caller adds the content.
func blobSum(key string) hash.Hash {
	sum := sha256.New()
	sum.Write([]byte(key + "\n"))
	return sum
}

// Header is the first line of a backup, which describes its format and origin.
type Header struct {
	Format    string    `json:"format"`
	Release   string    `json:"release"`
	Schema    int64     `json:"schema"`
	CreatedAt time.Time `json:"createdAt"`
	// KeyMark is a fingerprint of the master key that the backup's secrets are encrypted with.
	KeyMark   string `json:"keyMark,omitempty"`
	MasterKey string `json:"masterKey,omitempty"`
}

// Summary counts what a backup holds.
type Summary struct {
	Rows      int64 `json:"rows"`
	Blobs     int64 `json:"blobs"`
	BlobBytes int64 `json:"blobBytes"`
	// MissingBlobs counts the blobs that were missing or damaged in the blob store.
	MissingBlobs int64 `json:"missingBlobs,omitempty"`
}
