package bundle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/fault"
)

// Each worker writes a batch of files from one folder. The folder is then opened once for the batch, and workers seldom
// contend for the kernel's lock on it.
const (
	stageWorkers   = 8
	stageBatchSize = 32
)

// stage writes the whole tree into a new private folder and returns the files' stamps.
func (c *Cache) stage(ctx context.Context, staging string, inv *inventory) ([]stamp, error) {
	if err := os.Mkdir(staging, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(staging)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, f := range inv.folders[1:] {
		if err := root.Mkdir(f.path, 0o700); err != nil {
			return nil, err
		}
	}
	c.reached(stepFoldersStaged)

	stamps := make([]stamp, len(inv.manifest.Files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(stageWorkers)
	for _, f := range inv.folders {
		for names := range slices.Chunk(slices.Collect(maps.Keys(f.files)), stageBatchSize) {
			group.Go(func() error {
				dir, err := root.OpenRoot(f.path)
				if err != nil {
					return err
				}
				defer dir.Close()
				for _, name := range names {
					i := f.files[name]
					if stamps[i], err = c.stageFile(ctx, dir, name, inv.manifest.Files[i]); err != nil {
						return err
					}
					c.reached(stepFileStaged)
				}
				return nil
			})
		}
	}
	return stamps, group.Wait()
}

func (c *Cache) stageFile(ctx context.Context, dir *os.Root, name string, want File) (_ stamp, err error) {
	if err := ctx.Err(); err != nil {
		return stamp{}, err
	}
	r, err := c.source.Open(ctx, want.SHA256)
	if err != nil {
		return stamp{}, fmt.Errorf("fetch %q: %w", want.Path, err)
	}
	defer r.Close()
	// O_NONBLOCK means nothing for a regular file, but saves the runtime from setting and clearing it.
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, os.FileMode(want.Mode))
	if err != nil {
		return stamp{}, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	err = copyVerified(file, &exactReader{r: r, left: want.Size}, want.SHA256)
	if errors.Is(err, errWrongHash) || errors.Is(err, errWrongSize) {
		return stamp{}, fault.New(fault.Conflict, "blob %s of file %q is damaged: %w; restore it from a backup", want.SHA256, want.Path, err)
	}
	if err != nil {
		return stamp{}, fmt.Errorf("copy %q: %w", want.Path, err)
	}
	stat, err := statFile(file)
	if err == nil && !hasMode(&stat, unix.S_IFREG|want.Mode) { // the umask has cleared some bits
		if err = file.Chmod(os.FileMode(want.Mode)); err == nil {
			stat, err = statFile(file)
		}
	}
	return stampOf(&stat), err
}
