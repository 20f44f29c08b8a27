package proc

import (
	"encoding/gob"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/belay/belay/internal/awake"
)

const (
	// killInterval is how often SIGKILL is repeated, to catch processes that were forked while it was being sent.
	killInterval = 10 * time.Millisecond
	// clockInterval is how often the wall clock is checked against the deadline, since timers do not advance while the
	// machine is suspended. It bounds how long a tree runs after resume before it is paused.
	clockInterval = 250 * time.Millisecond
)

// supervisor is the state of the re-executed process that owns one tree.
type supervisor struct {
	startRequest
	reports  *gob.Encoder
	watchdog *watchdog
	terminal *pseudoTerminal
	pid      int
	exited   bool
	result   report
	stopping bool
	kill     <-chan time.Time
	// leaseEnd is when the tree is killed, on the awake clock.
	leaseEnd time.Duration
	paused   bool
}

func supervise() {
	// The kernel kills the program when the thread that forked it exits (Pdeathsig), so stay on this thread.
	runtime.LockOSThread()
	requests := gob.NewDecoder(inherit(requestsFD))
	s := supervisor{reports: gob.NewEncoder(inherit(reportsFD)), result: report{Last: true}}
	if requests.Decode(&s.startRequest) != nil {
		return
	}
	s.setTerm(s.Term)
	hideDescriptors()
	children, signals := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)

	// Errors from sending reports are ignored. They mean that the parent is dead, which readUpdates detects too.
	var err error
	if s.pid, err = s.spawn(); err != nil {
		_ = s.reports.Encode(startReport{Failure: err.Error()})
		return
	}
	_ = s.reports.Encode(startReport{PID: s.pid})
	if s.terminal == nil {
		// Close the supervisor's copies, so that the parent sees EOF when the program closes its own.
		closeAll(os.Stdin, os.Stdout, os.Stderr)
	}
	if s.Confinement.dialedBySupervisor() {
		go s.Confinement.serveDials()
	}
	s.watchdog = startWatchdog(s.Confinement)
	s.watch(readUpdates(requests), children, signals)
	s.terminal.drain(s.Grace)
	_ = s.reports.Encode(s.result)
}

// inherit opens a descriptor inherited from the parent, and marks it close-on-exec so that the program does not get it.
func inherit(fd int) *os.File {
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "pipe")
}

// hideDescriptors marks every descriptor above stderr close-on-exec. The program must not inherit the locks, or any
// file that the parent itself inherited, because an open file bypasses the sandbox.
func hideDescriptors() {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		entries, _ = os.ReadDir("/dev/fd") // every system has one of the two
	}
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}

// readUpdates returns a channel of the parent's updates. The pipe closes when the parent dies, and a final Stop update
// is then sent.
func readUpdates(requests *gob.Decoder) <-chan update {
	updates := make(chan update)
	go func() {
		for {
			var next update
			if requests.Decode(&next) != nil {
				updates <- update{Stop: true}
				return
			}
			updates <- next
		}
	}()
	return updates
}

// watch is the supervisor's main loop. It returns when every process of the tree is gone.
func (s *supervisor) watch(updates <-chan update, children, signals <-chan os.Signal) {
	for s.reap() {
		// Check on every iteration, so that a constant stream of signals cannot delay the check.
		s.enforceLease()
		if s.exited {
			s.stop()
		}
		select {
		case <-children:
		case <-signals:
			s.stop()
		case next := <-updates:
			s.setTerm(next.Term)
			s.terminal.resize(next.Resize)
			if next.Stop {
				s.stop()
			}
		case resource := <-s.watchdog.met:
			s.limitMet(resource)
		case <-s.kill:
			s.killAll()
		case <-s.leaseCheck():
		}
	}
}

func (s *supervisor) setTerm(next leaseTerm) {
	if !next.Deadline.IsZero() {
		s.Term, s.leaseEnd = next, awake.Now()+next.Left
	}
}

func (s *supervisor) leaseCheck() <-chan time.Time {
	if s.Term.Deadline.IsZero() {
		return nil
	}
	wait := min(s.leaseEnd-awake.Now(), clockInterval)
	if !s.paused {
		wait = min(wait, time.Until(s.Term.Deadline))
	}
	return time.After(wait)
}

// enforceLease lets the tree run only before the deadline, since another runner may take over from that moment.
func (s *supervisor) enforceLease() {
	overdue := !time.Now().Before(s.Term.Deadline)
	switch {
	case s.Term.Deadline.IsZero():
	case awake.Now() >= s.leaseEnd:
		s.result.LeaseEnded = s.result.LeaseEnded || !s.exited
		s.Term = leaseTerm{}
		s.killAll()
	case overdue && s.stopping:
		s.Term = leaseTerm{}
		s.killAll()
	case overdue:
		// SIGSTOP is repeated on each check, to catch processes that were forked while it was being sent.
		s.paused = true
		signalTree(s.pid, syscall.SIGSTOP)
	case s.paused:
		s.paused = false
		signalTree(s.pid, syscall.SIGCONT)
	}
}

// reap collects the children that have ended and reports whether any of the tree is left.
func (s *supervisor) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return descendantsRemain(s.pid)
		case pid == 0:
			return true
		case pid == s.pid && !s.exited:
			s.exited, s.result.Status = true, status
			if status != 0 && !s.stopping {
				s.limitMet(s.watchdog.lastCheck())
			}
		}
	}
}

// limitMet reports a limit, if resource names one. A tree goes on without the process that was killed for memory, as it
// would on a machine that had run out.
func (s *supervisor) limitMet(resource Resource) {
	if resource == "" || s.stopping {
		return
	}
	s.result.Met = resource
	_ = s.reports.Encode(report{Met: resource}) // readUpdates notices a dead parent
	if resource != Memory {
		s.stop()
	}
}

func (s *supervisor) stop() {
	if s.stopping {
		return
	}
	if s.paused {
		// Skip the grace period: a paused tree is past its deadline and must not run again.
		s.killAll()
		return
	}
	s.stopping = true
	if s.terminal != nil {
		signalTree(s.pid, syscall.SIGHUP) // an interactive shell ignores SIGTERM
	}
	// A stopped process acts on SIGTERM only once it is continued.
	signalTree(s.pid, syscall.SIGTERM, syscall.SIGCONT)
	s.kill = time.After(s.Grace)
}

func (s *supervisor) killAll() {
	s.stopping = true
	signalTree(s.pid, syscall.SIGKILL)
	s.kill = time.After(killInterval)
}
