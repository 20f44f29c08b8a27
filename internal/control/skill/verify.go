package skill

import (
	"context"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
)

// Verify checks that each pin exactly matches a version that the company still has. Its error names the skill.
func (s *Service) Verify(ctx context.Context, companyID string, pins []manifest.Skill) error {
	for _, pin := range pins {
		if pin.VersionID == unsavedVersion {
			continue
		}
		version, err := assignedVersion(ctx, s.Store.Queries, companyID, Assignment{Key: pin.Key, VersionID: &pin.VersionID})
		if fault.Is(err, fault.NotFound) {
			return fault.New(fault.NotFound, "the skill %s no longer has the pinned version %s; start a new run to use the skills as they are now",
				pin.Key, pin.VersionID)
		}
		if err != nil {
			return err
		}
		actual, err := pinOf(pin.Key, version)
		if err != nil {
			return err
		}
		if part := difference(pin, actual); part != "" {
			return fault.New(fault.Conflict, "the skill %s is pinned with another %s than its version %s has; start a new run",
				pin.Key, part, pin.VersionID)
		}
	}
	return nil
}

// difference compares two pins of the same skill version, and returns the name of the first field that differs.
func difference(a, b manifest.Skill) string {
	switch {
	case a.VersionID != b.VersionID:
		return "id"
	case a.RuntimeName != b.RuntimeName:
		return "runtime name"
	case a.Bundle != b.Bundle:
		return "bundle"
	case (a.Repository == nil) != (b.Repository == nil), a.Repository != nil && *a.Repository != *b.Repository:
		return "repository bundle"
	}
	return ""
}
