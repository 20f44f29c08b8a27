package home

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// ErrLocked says that another process holds a lock.
var ErrLocked = errors.New("the lock is held")

// Lock is held until it is released or its process ends.
type Lock struct{ file *os.File }

// Release gives the lock up. It may be called more than once.
func (l *Lock) Release() {
	// Closing is not enough: a child that is between its fork and its exec shares the lock.
	_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN)
	_ = l.file.Close()
}

// Attach tells a background server that a command is using it, so that it does not stop as idle.
// If that server is stopping, Attach waits until it has gone.
func (h Home) Attach() (*Lock, error) { return h.flock("clients.lock", syscall.LOCK_SH) }

// ExcludeClients succeeds only while no command is attached, and holds up those that come later.
func (h Home) ExcludeClients() (*Lock, error) {
	return h.flock("clients.lock", syscall.LOCK_EX|syscall.LOCK_NB)
}

// LockSetup takes the lock under which a command starts the server, or creates a first company, agent or project.
func (h Home) LockSetup() (*Lock, error) { return h.flock("setup.lock", syscall.LOCK_EX) }

func (h Home) flock(name string, how int) (*Lock, error) {
	file, err := h.openLock(name)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), how)
	}
	return locked(file, err)
}

func (h Home) openLock(name string) (*os.File, error) {
	return os.OpenFile(h.Path(name), os.O_RDWR|os.O_CREATE, 0o600)
}

func locked(file *os.File, err error) (*Lock, error) {
	if err == nil {
		return &Lock{file}, nil
	}
	_ = file.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, ErrLocked
	}
	return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
}
