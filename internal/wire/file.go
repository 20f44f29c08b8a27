package wire

// FileChunkBytes is the maximum size of the data in one FileChunk or Fetched.
const FileChunkBytes = 512 << 10

// ReadFile asks a runner for a piece of a regular file in a live run's workspace. The runner keeps
// nothing open between two pieces, so a request is safe to repeat and a reader may just stop.
type ReadFile struct {
	Lease
	Path   string `json:"path"`
	Offset int64  `json:"offset"`
	// MaxBytes is the size above which the file is refused.
	MaxBytes int64 `json:"maxBytes"`
	// Stamp identifies the file's version. It is empty in the first request; later requests repeat the Stamp of the
	// first chunk, and fail if the file has changed since.
	Stamp string `json:"stamp,omitempty"`
}

// FileChunk is the reply to ReadFile. Data is empty only at the end of the file.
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
	// Captured, in place of Digest, is the id of an asset that a tool's result in this run refers to.
	Captured string `json:"captured,omitempty"`
	// Input, in place of Digest, is the Path of one of the run's Inputs.
	Input  string `json:"input,omitempty"`
	Offset int64  `json:"offset"`
}

// Input is a file that a run is given to read, outside its workspace.
type Input struct {
	// Path is relative to the run's folder of inputs, as in attachments/crash.log.
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Fetched is the reply to Fetch. Data shorter than FileChunkBytes marks the end of the file.
type Fetched struct {
	Data []byte `json:"data"`
}
