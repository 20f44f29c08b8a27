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

// A marker, in a user's git folder, holds a line for the commit that Belay is writing and one for each lock that
// git may take for it. It is there only during the write, or after a kill.
const (
	PushMarker  = "belay-push"
	MergeMarker = "belay-merge"
)

// lockWindow is how soon after the marker git takes the locks that it leaves empty.
const lockWindow = 30 * time.Second

// GuardedWrite runs a change of the user's repository, under the marker at path. It first removes the lock files that a
// killed write of Belay's left, and refuses if one of locks, which are paths, is someone else's.
// Change learns which commit a killed write was for.
func GuardedWrite(ctx context.Context, path, commit string, locks []string, change func(held *os.File, interrupted string) error) error {
	marker, err := lockMarker(ctx, path)
	if err != nil {
		return err
	}
	defer func() {
		// A hook's background child may have inherited the lock.
		_, _ = syscall.Flock(int(marker.Fd()), syscall.LOCK_UN), marker.Close()
	}()
	interrupted, err := clearLeftLocks(marker.Name())
	if err != nil {
		return err
	}
	for _, lock := range locks {
		if _, err := os.Lstat(lock); err == nil {
			if interrupted == "" {
				_ = os.Remove(path) // it records nothing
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

// lockMarker waits for any other write of Belay's, including a git that has outlived its parent.
func lockMarker(ctx context.Context, path string) (*os.File, error) {
	const patience, pause = time.Minute, 20 * time.Millisecond
	for began := time.Now(); time.Since(began) < patience; {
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

func clearLeftLocks(marker string) (commit string, err error) {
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
		content, _ := os.ReadFile(lock) // one that cannot be read is judged by its time alone
		after := info.ModTime().Sub(written.ModTime())
		if after >= 0 && (after < lockWindow || strings.TrimSpace(string(content)) == lines[0]) {
			if err := os.Remove(lock); err != nil {
				return "", err
			}
		}
	}
	return lines[0], nil
}

// RemoveLocks removes every lock file in a git folder where no git is running.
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
