package proc

import (
	"syscall"
	"time"
)

// The file descriptors that the supervisor and the confiner inherit. Messages on them are encoded with gob, which
// unlike JSON can carry arguments and paths that are not UTF-8.
const (
	requestsFD = 3
	reportsFD  = 4
	// executableFD is open only if the start request has ByDescriptor set.
	executableFD = 5
)

// startRequest is the first message to a supervisor. It is sent over a pipe because any user can read a command line.
type startRequest struct {
	Program string
	// ByDescriptor means that Program is the /proc path of executableFD.
	ByDescriptor bool
	Argv         []string
	Env          []string
	Dir          string
	Sandbox      *Sandbox
	Term         leaseTerm
	Grace        time.Duration
}

// leaseTerm is a snapshot of a lease, as sent to a supervisor. It is zero for a tree with no lease.
type leaseTerm struct {
	// Deadline is when the tree must stop running, by the wall clock.
	Deadline time.Time
	// Left is the time until the tree is killed, on the awake clock.
	Left time.Duration
}

// update is the type of every message to a supervisor after the startRequest.
type update struct {
	Stop bool
	Term leaseTerm
}

// startReport is a supervisor's first report.
type startReport struct {
	PID     int
	Failure string
}

// exitReport is a supervisor's last report, sent when the whole tree is gone.
type exitReport struct {
	Status     syscall.WaitStatus
	LeaseEnded bool
}

func (e exitReport) err() error {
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
