package proc

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/internal/awake"
)

// ErrLeaseEnded is the ending of a tree whose lease ran out or was revoked.
var ErrLeaseEnded = errors.New("the lease ended")

// Lease is a deadline shared by any number of trees. Each supervisor keeps its own copy, so a tree
// ends on time even if this process hangs.
//
// No tree runs past the deadline, which follows the wall clock. But a machine that sleeps cannot ask for an
// extension, so the lease ends only once its span has also passed in time awake. Between the two, its trees are paused.
type Lease struct {
	mu       sync.Mutex
	deadline time.Time
	// end is a reading of the awake clock.
	end     time.Duration
	changed chan struct{}
}

// NewLease returns a lease that holds until deadline. For a limit that nobody extends, use NewTimeLimit.
func NewLease(deadline time.Time) *Lease {
	deadline = deadline.Round(0)
	return &Lease{deadline: deadline, end: awake.Now() + time.Until(deadline), changed: make(chan struct{})}
}

// NewTimeLimit returns a lease that ends after limit of time awake, and never pauses its trees.
func NewTimeLimit(limit time.Duration) *Lease {
	return &Lease{deadline: time.Now().AddDate(100, 0, 0), end: awake.Now() + limit, changed: make(chan struct{})}
}

// Extend moves the deadline later, and continues trees that were paused. A lease that has ended stays ended.
func (l *Lease) Extend(deadline time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now, deadline := awake.Now(), deadline.Round(0); now < l.end && deadline.After(l.deadline) {
		l.set(deadline, max(l.end, now+time.Until(deadline)))
	}
}

// Revoke ends the lease now.
func (l *Lease) Revoke() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.set(time.Unix(1, 0), 0)
}

// Held reports whether the lease has not ended. After a sleep that is true even past the deadline.
func (l *Lease) Held() bool {
	current, _ := l.watch()
	return current.Left > 0
}

func (l *Lease) set(deadline time.Time, end time.Duration) {
	l.deadline, l.end = deadline, end
	close(l.changed)
	l.changed = make(chan struct{})
}

// watch returns the lease's term and a channel that closes when it changes.
func (l *Lease) watch() (term, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return term{Deadline: l.deadline, Left: l.end - awake.Now()}, l.changed
}

// awaitValid returns the term once a tree may run under it, which after a sleep takes an extension.
func (l *Lease) awaitValid(ctx context.Context) (term, error) {
	for {
		current, changed := l.watch()
		if current.Left <= 0 {
			return term{}, ErrLeaseEnded
		}
		if time.Now().Before(current.Deadline) {
			return current, nil
		}
		select {
		case <-changed:
		case <-time.After(current.Left):
		case <-ctx.Done():
			return term{}, context.Cause(ctx)
		}
	}
}
