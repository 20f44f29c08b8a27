package proof

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/manifest"
)

// The key types of verification.seen. They keep a blob and a cached tree with the same digest apart.
type (
	seenBlob string
	seenTree string
)

// checkBundles checks each bundle's manifest, its files and its cached tree. It skips nil refs. owner describes what the
// bundles belong to, for use in a finding.
func (v *verification) checkBundles(ctx context.Context, owner string, refs ...*manifest.Bundle) error {
	for _, ref := range refs {
		if ref == nil || !v.seen.add(*ref) {
			continue
		}
		if err := v.checkContent(ctx, ref.ManifestDigest, "the manifest of "+owner); err != nil {
			return err
		}
		listed, err := bundle.Load(ctx, v.content, *ref)
		if err != nil {
			return unlessInterrupted(ctx, err, wrongRecord(ref.Digest, owner, err))
		}
		for _, file := range listed.Files {
			if err := v.checkContent(ctx, file.SHA256, fmt.Sprintf("%q in %s", file.Path, owner)); err != nil {
				return err
			}
		}
		if err := v.checkTree(ctx, ref.Digest); err != nil {
			return err
		}
	}
	return nil
}

func (v *verification) checkContent(ctx context.Context, digest, what string) error {
	if !v.seen.add(seenBlob(digest)) {
		return nil
	}
	content, err := v.content.Open(ctx, digest)
	return v.checkBytes(ctx, content, err, digest, what)
}

// checkBytes checks that a blob's content matches its digest, and closes it. content and err are the results of opening the blob.
func (v *verification) checkBytes(ctx context.Context, content io.ReadCloser, err error, digest, what string) error {
	hash := sha256.New()
	if err == nil {
		defer content.Close()
		_, err = io.Copy(hash, content)
	}
	var problem string
	switch {
	case errors.Is(err, blob.ErrNotFound):
		problem = "is missing"
	case err != nil:
		problem = fmt.Sprintf("cannot be read (%v)", err)
	case hex.EncodeToString(hash.Sum(nil)) != digest:
		problem = "does not match its hash"
	default:
		v.checked.Blobs++
		return ctx.Err()
	}
	return unlessInterrupted(ctx, err, newFinding(kindBlob, digest,
		"blob %s, which holds %s, %s; restore it from a backup", digest, what, problem))
}

// unlessInterrupted returns the finding, unless the read failed because of an outage or a cancelled context. Then it returns
// that error, so that an interrupted read is not reported as damage.
func unlessInterrupted(ctx context.Context, readErr, finding error) error {
	if control.IsOutage(readErr) {
		return readErr
	}
	return cmp.Or(ctx.Err(), finding)
}

func (v *verification) checkTree(ctx context.Context, digest string) error {
	if !v.seen.add(seenTree(digest)) {
		return nil
	}
	present, err := bundle.Inspect(ctx, v.BundlesDir, digest)
	if damage, ok := errors.AsType[bundle.Damage](err); ok {
		return newFinding(kindBundle, digest,
			"the cached bundle %s is damaged: %v; its next use rebuilds it, or delete bundles/%[1]s in BELAY_HOME",
			digest, damage)
	}
	if present && err == nil {
		v.checked.Bundles++
	}
	return err
}

// checkWholeCache checks every tree in the bundle cache, including those that no database row refers to any more.
func (v *verification) checkWholeCache(ctx context.Context) error {
	digests, err := bundle.Cached(v.BundlesDir)
	for i := 0; i < len(digests) && err == nil; i++ {
		err = v.checkTree(ctx, digests[i])
	}
	return err
}
