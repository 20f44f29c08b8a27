package proc

import (
	"syscall"
	"time"
)

// The descriptors that a re-execution inherits. Messages on them are gob, which unlike JSON
// carries arguments and paths that are not UTF-8.
const (
	ordersFD  = 3
	reportsFD = 4
	// executableFD is open only for an order that is ByDescriptor.
	executableFD = 5
)

// order is the first message to a supervisor. It goes over a pipe because anyone can read a command line.
type order struct {
	Program string
	// ByDescriptor says that Program names executableFD.
	ByDescriptor bool
	Argv         []string
	Env          []string
	Dir          string
	Sandbox      *Sandbox
	Term         term
	Grace        time.Duration
}

// term is a lease as a supervisor is told of it. It is zero for a tree with no lease.
type term struct {
	// Deadline is when the tree must stop running, by the wall clock.
	Deadline time.Time
	// Left is the time awake after which the tree is killed.
	Left time.Duration
}

// update is every later message to a supervisor.
type update struct {
	Stop bool
	Term term
}

// started is a supervisor's first report.
type started struct {
	PID     int
	Failure string
}

// ended is a supervisor's last report, sent when the whole tree is gone.
type ended struct {
	Status     syscall.WaitStatus
	LeaseEnded bool
}

func (e ended) err() error {
	switch {
	case e.LeaseEnded:
		return ErrLeaseEnded
	case e.Status.Signaled():
		return &ExitError{Status: -1, Signal: e.Status.Signal()}
	case e.Status.ExitStatus() != 0:
		return &ExitError{Status: e.Status.ExitStatus()}
	}
	return nil
}
