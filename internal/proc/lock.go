package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// Lock takes an exclusive lock on the folder at path. If it has to wait it first calls waiting, which
// may be nil. The lock lasts until the file is closed and every supervisor given it in Spec.Locks has exited.
func Lock(ctx context.Context, path string, waiting func()) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("open a folder to lock: %w", err)
	}
	err = flock(file, syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		if waiting != nil {
			waiting()
		}
		taken := make(chan error, 1)
		go func() { taken <- flock(file, syscall.LOCK_EX) }()
		select {
		case err = <-taken:
		case <-ctx.Done():
			// A blocked flock cannot be interrupted, so release the lock in the background once flock returns.
			go func() { <-taken; closeAll(file) }()
			return nil, context.Cause(ctx)
		}
	}
	if err != nil {
		closeAll(file)
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return file, nil
}

func flock(file *os.File, how int) error {
	for {
		if err := syscall.Flock(int(file.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
