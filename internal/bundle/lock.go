package bundle

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// lock is a held flock. Whoever holds it exclusively may delete its file.
type lock struct {
	file *os.File
}

// waitForLock takes the lock at path, with how as LOCK_SH or LOCK_EX.
func waitForLock(ctx context.Context, path string, how int) (*lock, error) {
	if l, err := takeLock(path, how|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
		return l, err
	}
	type outcome struct {
		lock *lock
		err  error
	}
	taken := make(chan outcome)
	// flock cannot be interrupted, so wait in a goroutine, which releases the lock at once if ctx has ended meanwhile.
	go func() {
		l, err := takeLock(path, how)
		select {
		case taken <- outcome{l, err}:
		case <-ctx.Done():
			if err == nil {
				l.unlock()
			}
		}
	}()
	select {
	case o := <-taken:
		return o.lock, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func takeLock(path string, how int) (*lock, error) {
	for {
		file, err := openLockFile(path)
		if err != nil {
			return nil, err
		}
		l := &lock{file: file}
		if err = syscall.Flock(int(file.Fd()), how); err == nil {
			if err = l.checkStillNamed(); err == nil {
				return l, nil
			}
		}
		l.unlock()
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EINTR) {
			return nil, err
		}
	}
}

func openLockFile(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	// Create the folder again, since a user may have deleted the whole cache.
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
}

// checkStillNamed fails if the lock's file was deleted or replaced during the wait, in which case the lock excludes nobody.
func (l *lock) checkStillNamed() error {
	held, err := l.file.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(l.file.Name())
	if err == nil && !os.SameFile(held, named) {
		return fs.ErrNotExist
	}
	return err
}

// touch records a use in the lock file's mtime, and returns the current time by the file system's clock.
func (l *lock) touch() (clock, error) {
	now := syscall.NsecToTimeval(time.Now().UnixNano())
	if err := syscall.Futimes(int(l.file.Fd()), []syscall.Timeval{now, now}); err != nil {
		return 0, err
	}
	stat, err := statFile(l.file)
	return clock(stat.Ctim.Nano()), err
}

func (l *lock) idleFor() (time.Duration, error) {
	info, err := l.file.Stat()
	if err != nil {
		return 0, err
	}
	return max(time.Since(info.ModTime()), 0), nil
}

// unlock releases the lock before closing, because a child process between fork and exec would keep the descriptor open.
func (l *lock) unlock() {
	_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN)
	_ = l.file.Close()
}
