package wire

import (
	"io/fs"
	"strings"
)

// An issue with no repository works in a plain folder, whose files the server stores. These are the limits on that copy.
const (
	MaxFolderFiles     = 1000
	MaxFolderBytes     = 100 << 20
	MaxFolderPathBytes = 1024
)

// ListFolder asks which files of a plain folder are stored with the run's issue.
type ListFolder struct {
	Lease
}

// Folder is the stored copy of a plain folder.
type Folder struct {
	// SavedBy is the id of the run that last saved the folder, or empty. Run ids sort in the order of their creation.
	SavedBy string       `json:"savedBy,omitempty"`
	Files   []FolderFile `json:"files,omitempty"`
}

// FolderFile is a regular file in a plain folder.
type FolderFile struct {
	Path       string `json:"path"`
	Size       int64  `json:"size"`
	SHA256     string `json:"sha256"`
	Executable bool   `json:"executable,omitempty"`
	// AssetID is set by the hub. The runner passes it in a Fetch to download the file.
	AssetID string `json:"assetId,omitempty"`
}

// Same reports whether two files have the same content and mode.
func (f FolderFile) Same(other FolderFile) bool {
	return f.SHA256 == other.SHA256 && f.Executable == other.Executable
}

// SaveFolder replaces the stored copy with Files. The hub uses ReadFile to get the content that it does not have yet.
// Sending it twice is harmless.
type SaveFolder struct {
	Lease
	Files []FolderFile `json:"files"`
	// Incomplete means that the folder has further files that could not be stored.
	Incomplete bool `json:"incomplete,omitempty"`
}

// FolderSaved says that every file is stored.
type FolderSaved struct{}

// ValidFolderPath reports whether path is relative, clean, UTF-8 and short enough to be stored.
func ValidFolderPath(path string) bool {
	return fs.ValidPath(path) && path != "." && len(path) <= MaxFolderPathBytes && !strings.ContainsRune(path, 0)
}
