package proc

import (
	"errors"
	"sync"
	"time"
)

// ErrLeaseEnded is the ending of a tree whose lease ran out or was revoked.
var ErrLeaseEnded = errors.New("the lease ended")

// Lease is a deadline shared by any number of trees. Each supervisor keeps its own copy, so a tree
// ends on time even if this process hangs. It follows the wall clock, which runs while a laptop sleeps.
type Lease struct {
	mu       sync.Mutex
	deadline time.Time
	changed  chan struct{}
}

// NewLease returns a lease that holds until deadline.
func NewLease(deadline time.Time) *Lease {
	return &Lease{deadline: deadline.Round(0), changed: make(chan struct{})}
}

// Extend moves the deadline later. A lease that has ended stays ended.
func (l *Lease) Extend(deadline time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.deadline) && deadline.After(l.deadline) {
		l.set(deadline)
	}
}

// Revoke ends the lease now.
func (l *Lease) Revoke() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.set(time.Unix(1, 0))
}

// Held reports whether the deadline is still ahead.
func (l *Lease) Held() bool {
	deadline, _ := l.watch()
	return time.Now().Before(deadline)
}

func (l *Lease) set(deadline time.Time) {
	l.deadline = deadline.Round(0)
	close(l.changed)
	l.changed = make(chan struct{})
}

// watch returns the deadline and a channel that closes when it changes.
func (l *Lease) watch() (time.Time, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.deadline, l.changed
}
