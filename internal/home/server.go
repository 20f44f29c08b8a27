package home

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

const (
	serverLockFile = "server.lock"
	// addressLockFile is locked by the server for as long as addressFile is valid. It is separate from the server's lock, so
	// that a command which probes it cannot make a starting server think that another is running.
	addressLockFile = "address.lock"
	addressFile     = "server.json"
)

// Server says where a home's server listens.
type Server struct {
	URL string `json:"url"`
	PID int    `json:"pid"`
	// Background is true for a server that a command started, which stops when idle.
	Background bool `json:"background"`
	// Path is the PATH on which its runs find their programs.
	Path string `json:"path"`
	// NoRuns is true for a server that has no runner.
	NoRuns bool `json:"noRuns,omitempty"`
	// SandboxGaps names what its runner cannot confine.
	SandboxGaps string `json:"sandboxGaps,omitempty"`
}

// LockServer makes this process the home's one server, or fails with ErrLocked.
func (h Home) LockServer() (*Lock, error) {
	return h.flock(serverLockFile, syscall.LOCK_EX|syscall.LOCK_NB)
}

// LockRunner makes this process the home's one `belay runner`, or fails with ErrLocked.
func (h Home) LockRunner() (*Lock, error) {
	return h.flock("runner.lock", syscall.LOCK_EX|syscall.LOCK_NB)
}

// AwaitNoServer returns once the home has no server.
func (h Home) AwaitNoServer() error {
	lock, err := h.flock(serverLockFile, syscall.LOCK_SH)
	if err == nil {
		lock.Release()
	}
	return err
}

// Announce writes the server's address to the home. It counts as valid until the returned lock is released.
func (h Home) Announce(server Server) (*Lock, error) {
	data, err := json.Marshal(server)
	if err == nil {
		err = h.write(addressFile, append(data, '\n'))
	}
	if err != nil {
		return nil, err
	}
	return h.flock(addressLockFile, syscall.LOCK_EX)
}

// Running returns the server that is listening, or nil. It ignores an address file that a dead server left, since another
// program may have that port by now and must not be sent the token.
func (h Home) Running() (*Server, error) {
	lock, err := h.flock(addressLockFile, syscall.LOCK_SH|syscall.LOCK_NB)
	if err == nil {
		lock.Release()
		return nil, nil
	}
	if !errors.Is(err, ErrLocked) {
		return nil, err
	}
	data, err := os.ReadFile(h.Path(addressFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	server := &Server{}
	return server, json.Unmarshal(data, server)
}
