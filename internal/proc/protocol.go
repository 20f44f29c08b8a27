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
	// handoverFD is a socket over which the supervisor sends its listeners, and the confiner the broker's descriptor.
	handoverFD = 6
	// cgroupFD is the folder of the tree's cgroup, if it has one.
	cgroupFD = 7
	// dialFD is a socket over which the parent asks for connections to the tree's servers.
	dialFD = 8
)

// startRequest is the first message to a supervisor. It is sent over a pipe because any user can read a command line.
type startRequest struct {
	// Program is empty in a probe, which only sets up the namespaces.
	Program string
	// ByDescriptor means that Program is the /proc path of executableFD.
	ByDescriptor bool
	Argv         []string
	Env          []string
	Dir          string
	Confinement  *confinement
	Term         leaseTerm
	Grace        time.Duration
	// Terminal is the size of the tree's terminal, if it gets one.
	Terminal *TerminalSize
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
	// Resize is the terminal's new size, if that has changed.
	Resize *TerminalSize
}

// startReport is a supervisor's first report.
type startReport struct {
	PID     int
	Failure string
}

// report is the type of every later report. One is sent whenever the tree meets a limit, and the last when it is gone.
type report struct {
	// Met is the limit that the tree has met. In the last report it is the latest of them.
	Met        Resource
	Last       bool
	Status     syscall.WaitStatus
	LeaseEnded bool
}

func (r report) err(limits Limits) error {
	failure := &ExitError{Status: r.Status.ExitStatus(), Limit: limits.Describe(r.Met)}
	switch {
	case r.LeaseEnded:
		return ErrLeaseEnded
	case r.Status.Signaled():
		failure.Signal = r.Status.Signal()
	// A program that was stopped at a limit may still exit with status 0.
	case failure.Status == 0 && (r.Met == "" || r.Met == Memory):
		return nil
	}
	return failure
}
