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
	// Path is the server's PATH variable, which its runs use to find programs.
	Path string `json:"path"`
	// NoRuns is true for a server that has no runner.
	NoRuns bool `json:"noRuns,omitempty"`
	// SandboxGaps lists the kinds of access that the sandbox cannot restrict on the server's machine.
	SandboxGaps string `json:"sandboxGaps,omitempty"`
}

// LockServer takes the lock that allows only one server for each home. It fails with ErrLocked if another process holds it.
func (h Home) LockServer() (*Lock, error) {
	return h.flock(serverLockFile, syscall.LOCK_EX|syscall.LOCK_NB)
}

// LockRunner takes the lock that allows only one `belay runner` for each home. It fails with ErrLocked if another process holds it.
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
