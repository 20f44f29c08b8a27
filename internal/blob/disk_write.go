package blob

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// pendingDir holds blobs while they are written. No key can name it.
func (d *Disk) pendingDir() string { return filepath.Join(d.dir, ".pending") }

func (d *Disk) writeDurably(path string, r io.Reader) (size int64, err error) {
	file, err := d.createPending()
	if err != nil {
		return 0, err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(file.Name())
		}
		_ = file.Close() // Sync has reported any failed write
	}()
	if size, err = io.Copy(file, r); err != nil {
		return 0, err
	}
	if err := file.Sync(); err != nil {
		return 0, err
	}
	folder := filepath.Dir(path)
	if err := d.makeFolder(folder); err != nil {
		return 0, err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return 0, err
	}
	return size, syncFolder(folder)
}

// createPending creates a temporary file and locks it. clearAbandoned removes only unlocked files, which crashed writers have left.
func (d *Disk) createPending() (*os.File, error) {
	for {
		file, err := os.CreateTemp(d.pendingDir(), "")
		if err != nil {
			return nil, err
		}
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err == nil {
			if _, err = os.Lstat(file.Name()); err == nil {
				return file, nil
			}
		}
		_ = file.Close()
		// Try again if another process, starting up, removed the file just before it was locked.
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EINTR) {
			return nil, err
		}
	}
}

func (d *Disk) clearAbandoned() error {
	entries, err := os.ReadDir(d.pendingDir())
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := removeIfUnlocked(filepath.Join(d.pendingDir(), entry.Name())); err != nil && !isMissing(err) {
			return err
		}
	}
	return nil
}

func removeIfUnlocked(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	switch err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		return nil
	case err != nil:
		return err
	}
	return os.Remove(path)
}

// makeFolder creates folder and its parents, and syncs them to disk. An existing folder is synced too, once, since its
// creator may not have finished syncing it.
func (d *Disk) makeFolder(folder string) error {
	if folder == d.dir {
		return nil
	}
	parent := filepath.Dir(folder)
	if err := d.makeFolder(parent); err != nil {
		return err
	}
	err := os.Mkdir(folder, 0o700)
	if errors.Is(err, fs.ErrExist) {
		if _, known := d.durable.Load(folder); known {
			return nil
		}
	} else if err != nil {
		return err
	}
	if err := syncFolder(parent); err != nil {
		return err
	}
	d.durable.Store(folder, true)
	return nil
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
