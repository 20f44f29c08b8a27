package bundle

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
)

// Schema names this version of the manifest's format.
const Schema = "belay.bundle.v1"

// The two modes that a file can have.
const (
	ModeFile       = 0o444
	ModeExecutable = 0o555
)

// The limits of one bundle.
const (
	MaxFiles = 10_000
	MaxBytes = 64 << 20
)

// File is one regular file of a bundle.
type File struct {
	Mode   uint32 `json:"mode"`
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// Manifest lists a bundle's files, sorted by the bytes of their paths. Make one with NewManifest.
type Manifest struct {
	Schema     string `json:"schema"`
	Digest     string `json:"digest"`
	FileCount  int    `json:"fileCount"`
	TotalBytes int64  `json:"totalBytes"`
	Files      []File `json:"files"`
}

// NewManifest describes the bundle of these files, in any order, or says why they cannot be one.
func NewManifest(files []File) (*Manifest, error) {
	files = slices.Clone(files)
	totalBytes, err := checkLayout(files)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if file.Mode != ModeFile && file.Mode != ModeExecutable {
			return nil, fault.New(fault.Invalid, "file %q has mode %#o; use 0444 or 0555", file.Path, file.Mode)
		}
		if !isDigest(file.SHA256) {
			return nil, fault.New(fault.Invalid, "file %q has the hash %.80q; use a lowercase hex SHA-256", file.Path, file.SHA256)
		}
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return &Manifest{
		Schema:     Schema,
		Digest:     manifest.Digest(appendFiles(nil, files)),
		FileCount:  len(files),
		TotalBytes: totalBytes,
		Files:      files,
	}, nil
}

// Ref returns the reference by which a run's context names the bundle.
func (m *Manifest) Ref() manifest.Bundle {
	return manifest.Bundle{
		Digest:         m.Digest,
		ManifestDigest: manifest.Digest(m.canonical()),
		FileCount:      m.FileCount,
		TotalBytes:     m.TotalBytes,
	}
}

// checkLayout cleans the paths in place, and checks the paths and sizes, which needs no file to be read.
func checkLayout(files []File) (totalBytes int64, err error) {
	if len(files) == 0 {
		return 0, fault.New(fault.Invalid, "the bundle has no files; add at least one")
	}
	var sum tally
	paths := make(pathSet, min(len(files), MaxFiles))
	for i := range files {
		file := &files[i]
		if file.Path, err = CleanPath(file.Path); err != nil {
			return 0, err
		}
		if err := sum.add(file.Path, file.Size); err != nil {
			return 0, err
		}
		if err := paths.addFile(file.Path); err != nil {
			return 0, err
		}
	}
	return sum.bytes, nil
}

// tally counts a bundle's files and bytes, and fails when they pass the limits.
type tally struct {
	files int
	bytes int64
}

func (t *tally) add(path string, size int64) error {
	switch {
	case size < 0:
		return fault.New(fault.Invalid, "file %q has the negative size %d", path, size)
	case t.files == MaxFiles:
		return fault.New(fault.TooLarge, "file %q takes the bundle past its limit of 10,000 files; remove some", path)
	case size > MaxBytes-t.bytes:
		return fault.New(fault.TooLarge, "file %q takes the bundle past its limit of 64 MiB; remove some files", path)
	}
	t.files++
	t.bytes += size
	return nil
}

func isDigest(s string) bool {
	return len(s) == 2*sha256.Size && strings.Trim(s, "0123456789abcdef") == ""
}

// FileAt finds a file in a list that is sorted by path.
func FileAt(sorted []File, at string) (File, bool) {
	i, found := slices.BinarySearchFunc(sorted, at, func(file File, at string) int { return strings.Compare(file.Path, at) })
	if !found {
		return File{}, false
	}
	return sorted[i], true
}
