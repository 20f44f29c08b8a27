package release

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"
)

const copyLimit = 10 * time.Minute

// copyFromElsewhere builds a release that another server installed, or that a backup brought, unless this
// host has done so. Its receipts then check the copy like any other.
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
	// A caller that gives up must not make the next one start over.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), copyLimit)
	defer cancel()
	built, err := h.Repair(ctx, connectorID, r, runtime.Profile)
	if err != nil {
		return err
	}
	return os.Rename(h.releaseDir(connectorID, built.ID), dir)
}
