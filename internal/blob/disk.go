package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// Disk is a Store in a local folder, a file per key. Several processes may share one folder.
type Disk struct {
	dir string
	// durable holds the folders whose directory entries are known to have been synced to disk.
	durable sync.Map
}

// NewDisk opens the store in dir, making it if needed, and clears what crashed writers left.
func NewDisk(dir string) (*Disk, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("open the blob folder: %w", err)
	}
	d := &Disk{dir: dir}
	if err := os.MkdirAll(d.pendingDir(), 0o700); err != nil {
		return nil, fmt.Errorf("make the blob folder: %w", err)
	}
	if err := errors.Join(syncFolder(filepath.Dir(dir)), d.clearAbandoned()); err != nil {
		return nil, fmt.Errorf("open the blob folder: %w", err)
	}
	return d, nil
}

// Put implements Store.
func (d *Disk) Put(ctx context.Context, key string, r io.Reader) (int64, error) {
	path, err := d.path(ctx, key)
	if err != nil {
		return 0, err
	}
	source := &watchedSource{Reader: contextReader{ctx, r}}
	size, err := d.writeDurably(path, source)
	switch {
	case err == nil:
		return size, nil
	case source.failed:
		return 0, fmt.Errorf("store blob %s: %w", key, err)
	}
	return 0, fmt.Errorf("store blob %s: %w: %w", key, ErrUnavailable, err)
}

// watchedSource records whether reading failed, so that Put can tell a bad source from a disk error.
type watchedSource struct {
	io.Reader
	failed bool
}

func (s *watchedSource) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	s.failed = err != nil && err != io.EOF
	return n, err
}

// Open implements Store.
func (d *Disk) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	path, err := d.path(ctx, key)
	if err != nil {
		return nil, err
	}
	if offset < 0 {
		return nil, fmt.Errorf("read blob %s: offset %d is negative", key, offset)
	}
	// O_NONBLOCK means nothing for a regular file, but saves the runtime from setting and clearing it.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, readError(key, err)
	}
	if length < 0 {
		length = math.MaxInt64 - offset
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

// Size implements Store.
func (d *Disk) Size(ctx context.Context, key string) (int64, error) {
	path, err := d.path(ctx, key)
	if err != nil {
		return 0, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, readError(key, err)
	}
	if info.IsDir() {
		return 0, readError(key, fs.ErrNotExist)
	}
	return info.Size(), nil
}

// Delete implements Store.
func (d *Disk) Delete(ctx context.Context, key string) error {
	path, err := d.path(ctx, key)
	if err != nil {
		return err
	}
	if err = os.Remove(path); err == nil {
		err = syncFolder(filepath.Dir(path))
	}
	if err != nil && !isMissing(err) {
		return fmt.Errorf("delete blob %s: %w", key, err)
	}
	return nil
}

// path checks ctx and the key, and returns the blob's path.
func (d *Disk) path(ctx context.Context, key string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	return d.dir + "/" + key, checkKey(key)
}

func readError(key string, err error) error {
	if isMissing(err) {
		err = ErrNotFound
	}
	return fmt.Errorf("read blob %s: %w", key, err)
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Walk implements Store.
func (d *Disk) Walk(ctx context.Context, folder string, see func(key string) error) error {
	if err := checkKey(folder); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(d.dir), folder, func(key string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case entry.IsDir() || checkKey(key) != nil: // skip temporary files, whose names are not valid keys
			return nil
		}
		return see(key)
	})
}
