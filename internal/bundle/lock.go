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

// lock is a held flock on a file that its exclusive holder may delete.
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
	// flock cannot be interrupted, so a wait that was given up lets go as soon as it wins.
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
	// People may delete a cache's whole folder.
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
}

// checkStillNamed notices a file that was collected during the wait: a lock on it excludes nobody.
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

// touch records a use, and returns the time as the file system's own clock has it.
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

// unlock is explicit because a child that is between fork and exec shares the descriptor.
func (l *lock) unlock() {
	_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN)
	_ = l.file.Close()
}
