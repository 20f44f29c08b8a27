// Package backup writes a database and its blobs as one stream, and reads that into either engine.
//
// A backup is lines of JSON, and may be compressed with gzip. Each line is a row, as an array, or an object
// with one of line's keys. It starts with a header and ends with a digest of all that came before.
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
	// chunkBytes is the most of a blob on one line.
	chunkBytes = 192 << 10
	// maxLineBytes is well above the largest row.
	maxLineBytes = 256 << 20
)

type line struct {
	Header *Header `json:"header,omitempty"`
	// Blob starts a blob, by its key. Data lines follow, and then an End line with the blobSum of the content.
	Blob string `json:"blob,omitempty"`
	Data []byte `json:"data,omitempty"`
	End  string `json:"end,omitempty"`
	// Table is followed by its rows.
	Table *store.Table `json:"table,omitempty"`
	Job   *store.Job   `json:"job,omitempty"`
	// SHA256 is the last line.
	SHA256 string `json:"sha256,omitempty"`
}

// blobSum starts the checksum of a blob: a SHA-256 of its key and a newline, to which the caller adds the content.
func blobSum(key string) hash.Hash {
	sum := sha256.New()
	sum.Write([]byte(key + "\n"))
	return sum
}

// Header says what a backup is.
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
	// MissingBlobs counts those that the blob store had lost or damaged.
	MissingBlobs int64 `json:"missingBlobs,omitempty"`
}
