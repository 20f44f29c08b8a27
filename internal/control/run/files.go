package run

import (
	"context"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/manifest"
)

// Files returns the set of digests that a runner may fetch for a run: the digests of the run's bundle manifests and of the
// files that they list.
func (s *Service) Files(ctx context.Context, runID string) (map[string]bool, error) {
	row, err := s.Store.GetRun(ctx, runID)
	if err != nil {
		return nil, err
	}
	pinned, err := s.storedContext(ctx, row)
	if err != nil {
		return nil, err
	}
	refs := []*manifest.Bundle{&pinned.Instructions.Bundle}
	for _, skill := range pinned.Skills {
		refs = append(refs, &skill.Bundle, skill.Repository)
	}
	if pinned.Instructions.WorkingCopy == enum.WorkingCopyFiles {
		notes, err := s.Pin.Org.CommittedFiles(ctx, row.AgentID)
		if err != nil {
			return nil, err
		}
		refs = append(refs, notes)
	}
	digests := map[string]bool{}
	for _, ref := range refs {
		if ref == nil || digests[ref.ManifestDigest] {
			continue
		}
		listed, err := bundle.Load(ctx, s.Pin.Content, *ref)
		if err != nil {
			return nil, err
		}
		digests[ref.ManifestDigest] = true
		for _, file := range listed.Files {
			digests[file.SHA256] = true
		}
	}
	return digests, nil
}
