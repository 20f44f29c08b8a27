package bundle

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
)

// Source provides content by its SHA-256. It is not trusted, so everything read from it is verified.
type Source interface {
	Open(ctx context.Context, digest string) (io.ReadCloser, error)
}

// maxManifestBytes fits the most files with the longest paths, every byte of them escaped.
const maxManifestBytes = MaxFiles * (6*MaxPathBytes + 128)

// Load reads a bundle's manifest. It fails with fault.Conflict if a digest, the file count or the size differs from ref.
func Load(ctx context.Context, source Source, ref manifest.Bundle) (*Manifest, error) {
	if err := checkRef(ref); err != nil {
		return nil, err
	}
	r, err := source.Open(ctx, ref.ManifestDigest)
	if err != nil {
		return nil, fmt.Errorf("fetch the manifest of bundle %s: %w", ref.Digest, err)
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, maxManifestBytes))
	if err != nil {
		return nil, fmt.Errorf("fetch the manifest of bundle %s: %w", ref.Digest, err)
	}
	return parseManifest(data, ref)
}

func checkRef(ref manifest.Bundle) error {
	if !isDigest(ref.Digest) || !isDigest(ref.ManifestDigest) {
		return fault.New(fault.Invalid, "bundle %.80q with manifest %.80q: each must be a lowercase hex SHA-256", ref.Digest, ref.ManifestDigest)
	}
	return nil
}

// parseManifest recomputes the digests and totals from the file list, so that it also refuses a manifest that has the right
// hash but is inconsistent.
func parseManifest(data []byte, ref manifest.Bundle) (*Manifest, error) {
	if found := manifest.Digest(data); found != ref.ManifestDigest {
		return nil, mismatch(ref, "manifestDigest", ref.ManifestDigest, found)
	}
	var stored Manifest
	if err := json.Unmarshal(data, &stored); err != nil || stored.Schema != Schema {
		return nil, fault.New(fault.Conflict, "blob %s is not a %s manifest; upgrade Belay or save the files again", ref.ManifestDigest, Schema)
	}
	m, err := NewManifest(stored.Files)
	if err != nil {
		return nil, fmt.Errorf("manifest of bundle %s: %w", ref.Digest, err)
	}
	switch found := m.Ref(); {
	case found.Digest != ref.Digest:
		return nil, mismatch(ref, "digest", ref.Digest, found.Digest)
	case found.FileCount != ref.FileCount:
		return nil, mismatch(ref, "fileCount", ref.FileCount, found.FileCount)
	case found.TotalBytes != ref.TotalBytes:
		return nil, mismatch(ref, "totalBytes", ref.TotalBytes, found.TotalBytes)
	case found.ManifestDigest != ref.ManifestDigest:
		return nil, mismatch(ref, "manifestDigest", ref.ManifestDigest, found.ManifestDigest)
	}
	return m, nil
}

func mismatch[T any](ref manifest.Bundle, figure string, pinned, found T) error {
	return fault.New(fault.Conflict,
		"bundle %s is pinned with %s %v, but what is stored has %v; restore the blob store or save the files again",
		ref.Digest, figure, pinned, found)
}
