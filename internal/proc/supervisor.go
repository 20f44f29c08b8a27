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
	// killInterval repeats SIGKILL, for processes that were forked while it was being sent.
	killInterval = 10 * time.Millisecond
	// clockInterval rereads the wall clock, because timers stand still while a machine sleeps.
	// It bounds how long a tree runs after a sleep before it is paused.
	clockInterval = 250 * time.Millisecond
)

// supervisor is the state of the re-executed process that owns one tree.
type supervisor struct {
	order
	pid      int
	exited   bool
	result   ended
	stopping bool
	kill     <-chan time.Time
	// leaseEnd is a reading of the awake clock.
	leaseEnd time.Duration
	paused   bool
}

func supervise() {
	// The program is killed when the thread that forked it ends.
	runtime.LockOSThread()
	orders := gob.NewDecoder(inherit(ordersFD))
	reports := gob.NewEncoder(inherit(reportsFD))
	var s supervisor
	if orders.Decode(&s.order) != nil {
		return
	}
	s.setTerm(s.Term)
	hideDescriptors()
	children, signals := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)

	// A report fails only if the parent is dead, which the closing of its orders also shows.
	var err error
	if s.pid, err = spawn(s.order); err != nil {
		_ = reports.Encode(started{Failure: err.Error()})
		return
	}
	_ = reports.Encode(started{PID: s.pid})
	// With these closed, the pipes end when the program closes them.
	closeAll(os.Stdin, os.Stdout, os.Stderr)
	s.watch(readUpdates(orders), children, signals)
	_ = reports.Encode(s.result)
}

// inherit opens a descriptor from the parent and keeps it from the program.
func inherit(fd int) *os.File {
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "pipe")
}

// hideDescriptors keeps the locks from the program, and whatever the parent itself inherited:
// an open file is a way round the sandbox.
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

// readUpdates ends with a stop when the pipe closes, which is how the parent's death shows.
func readUpdates(orders *gob.Decoder) <-chan update {
	updates := make(chan update)
	go func() {
		for {
			var next update
			if orders.Decode(&next) != nil {
				updates <- update{Stop: true}
				return
			}
			updates <- next
		}
	}()
	return updates
}

// watch returns when the tree is gone.
func (s *supervisor) watch(updates <-chan update, children, signals <-chan os.Signal) {
	for s.reap() {
		// Whatever woke the loop, so that a stream of signals cannot put the check off.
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
			if next.Stop {
				s.stop()
			}
		case <-s.kill:
			s.killAll()
		case <-s.leaseCheck():
		}
	}
}

func (s *supervisor) setTerm(next term) {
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
		s.Term = term{}
		s.killAll()
	case overdue && s.stopping:
		s.Term = term{}
		s.killAll()
	case overdue:
		// Each check sends it again, for processes that were forked while it was being sent.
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
			return straysRemain(s.pid)
		case pid == 0:
			return true
		case pid == s.pid && !s.exited:
			s.exited, s.result.Status = true, status
		}
	}
}

func (s *supervisor) stop() {
	if s.stopping {
		return
	}
	if s.paused {
		// It has no lease under which to run through a grace period.
		s.killAll()
		return
	}
	s.stopping = true
	// A stopped process acts on SIGTERM only once it is continued.
	signalTree(s.pid, syscall.SIGTERM, syscall.SIGCONT)
	s.kill = time.After(s.Grace)
}

func (s *supervisor) killAll() {
	s.stopping = true
	signalTree(s.pid, syscall.SIGKILL)
	s.kill = time.After(killInterval)
}
