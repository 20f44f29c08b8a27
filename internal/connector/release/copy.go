package release

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	copyLimit   = 10 * time.Minute
	copiedParts = "copy.json"
)

// copyFromElsewhere builds a local copy of a release that another server installed or a backup restored, if this host has
// none. The copy is then verified like any other installation.
func (h *Host) copyFromElsewhere(ctx context.Context, connectorID string, r Release, runtime Runtime) error {
	dir := h.releaseDir(connectorID, r.ID)
	absent := func() bool {
		_, err := os.Lstat(dir)
		return errors.Is(err, fs.ErrNotExist)
	}
	if r.HostID == h.ID || !absent() {
		return nil
	}
	h.copying.Lock()
	defer h.copying.Unlock()
	if !absent() {
		return nil
	}
	if r.Scripts {
		if err := runtime.Verify(); err != nil {
			return err
		}
	}
	// Ignore cancellation, so that a caller that times out does not make the next one start the build again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), copyLimit)
	defer cancel()
	built, err := h.Repair(ctx, connectorID, r, runtime.Profile)
	if err != nil {
		return err
	}
	staged := h.releaseDir(connectorID, built.ID)
	parts, err := json.Marshal(built.Parts)
	if err == nil {
		err = os.WriteFile(filepath.Join(staged, copiedParts), parts, 0o400)
	}
	if err != nil {
		return err
	}
	return os.Rename(staged, dir)
}

// partsIn returns the digests that a release's folder must match. Install scripts may build different bytes on each host, so
// a copy of a release with scripts is compared with what they built on this host.
func (h *Host) partsIn(dir string, r Release) (parts []Part, _ error) {
	if r.HostID == h.ID || !r.Scripts {
		return r.Parts, nil
	}
	encoded, err := os.ReadFile(filepath.Join(dir, copiedParts))
	if err != nil && !isAltered(err) {
		return nil, err
	}
	if json.Unmarshal(encoded, &parts) != nil || !slices.EqualFunc(parts, r.Parts, func(here, first Part) bool {
		return here == first || first.Package != "" && here.Name == first.Name
	}) {
		return nil, drift("the record of its copy is missing or was changed")
	}
	return parts, nil
}
