package wire

// FileChunkBytes is the most that one FileChunk holds.
const FileChunkBytes = 512 << 10

// ReadFile asks a runner for a piece of a regular file in a live run's workspace. The runner keeps
// nothing open between two pieces, so a request is safe to repeat and a reader may just stop.
type ReadFile struct {
	Lease
	Path   string `json:"path"`
	Offset int64  `json:"offset"`
	// MaxBytes is the size above which the file is refused.
	MaxBytes int64 `json:"maxBytes"`
	// Stamp is empty at first, and then that of the first chunk. A file that has changed since is refused.
	Stamp string `json:"stamp,omitempty"`
}

// FileChunk is the piece. It is empty only at the file's end.
type FileChunk struct {
	Data  []byte `json:"data"`
	Size  int64  `json:"size"`
	Stamp string `json:"stamp"`
}

// Fetch asks the hub for a piece of a manifest or a file in one of a run's bundles.
type Fetch struct {
	Lease
	Digest string `json:"digest"`
	// AssetID, in place of Digest, names a file of the stored Folder.
	AssetID string `json:"assetId,omitempty"`
	Offset  int64  `json:"offset"`
}

// Fetched is the piece. One shorter than FileChunkBytes is the last.
type Fetched struct {
	Data []byte `json:"data"`
}
