package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// The names of the marker files that GuardedWrite creates in a user's git folder. A marker's first line is the commit
// that Belay is writing, and each further line is a lock file that git may create for that write. A marker exists only
// during the write, or after Belay was killed in the middle of one.
const (
	PushMarker  = "belay-push"
	MergeMarker = "belay-merge"
)

// lockWindow identifies stale lock files that do not contain the commit id. One that was modified within this time
// after the marker was written is assumed to belong to Belay's write.
const lockWindow = 30 * time.Second

// GuardedWrite calls change, which writes to the user's repository, while it holds the marker file at path. locks lists
// the lock files that git may create for the write. GuardedWrite first removes the stale lock files of an earlier write
// that was killed, and fails if any of locks still exists, since that belongs to someone else. change receives the
// locked marker and the commit of the killed write, or "" if there was none.
func GuardedWrite(ctx context.Context, path, commit string, locks []string, change func(held *os.File, interrupted string) error) error {
	marker, err := lockMarker(ctx, path)
	if err != nil {
		return err
	}
	defer func() {
		// Unlock explicitly: closing is not enough if a hook's background child has inherited the descriptor.
		_ = syscall.Flock(int(marker.Fd()), syscall.LOCK_UN)
		_ = marker.Close()
	}()
	interrupted, err := removeStaleLocks(marker.Name())
	if err != nil {
		return err
	}
	for _, lock := range locks {
		if _, err := os.Lstat(lock); err == nil {
			if interrupted == "" {
				_ = os.Remove(path) // the marker is empty, so no record is lost
			}
			return fmt.Errorf("%s is in the way, and Belay did not leave it; if no git is running there, remove it", lock)
		}
	}
	defer os.Remove(path)
	if err := os.WriteFile(marker.Name(), []byte(strings.Join(append([]string{commit}, locks...), "\n")), 0o644); err != nil {
		return err
	}
	return change(marker, interrupted)
}

// lockMarker creates and locks the marker file. It waits up to a minute for any other write of Belay's to finish,
// including a git process that has outlived its parent.
func lockMarker(ctx context.Context, path string) (*os.File, error) {
	const timeout, pause = time.Minute, 20 * time.Millisecond
	for began := time.Now(); time.Since(began) < timeout; {
		marker, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o644)
		if err != nil {
			return nil, err
		}
		if syscall.Flock(int(marker.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			held, _ := marker.Stat()
			if named, err := os.Stat(path); err == nil && os.SameFile(held, named) {
				return marker, nil
			}
		}
		_ = marker.Close()
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return nil, fmt.Errorf("another push or merge of Belay's holds %s; try again when it has ended", path)
}

// removeStaleLocks removes the lock files that the marker lists, if the write that it records created them. It returns
// the commit of that write.
func removeStaleLocks(marker string) (commit string, err error) {
	written, err := os.Stat(marker)
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(marker)
	if err != nil {
		return "", err
	}
	lines := strings.Split(string(text), "\n")
	for _, lock := range lines[1:] {
		info, err := os.Lstat(lock)
		if errors.Is(err, fs.ErrNotExist) || !strings.HasSuffix(lock, ".lock") {
			continue
		} else if err != nil {
			return "", err
		}
		content, _ := os.ReadFile(lock) // if it cannot be read, only its modification time counts
		after := info.ModTime().Sub(written.ModTime())
		if after >= 0 && (after < lockWindow || strings.TrimSpace(string(content)) == lines[0]) {
			if err := os.Remove(lock); err != nil {
				return "", err
			}
		}
	}
	return lines[0], nil
}

// RemoveLocks removes every lock file in a git folder. The caller must make sure that no git is running there.
func RemoveLocks(gitDir string) error {
	return filepath.WalkDir(gitDir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "objects":
			return fs.SkipDir
		case entry.Type().IsRegular() && strings.HasSuffix(path, ".lock"):
			return os.Remove(path)
		}
		return nil
	})
}
