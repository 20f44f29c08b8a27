package proc

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/internal/awake"
)

// ErrLeaseEnded is returned for a tree whose lease expired or was revoked.
var ErrLeaseEnded = errors.New("the lease ended")

// Lease is a deadline shared by any number of trees. Each supervisor keeps its own copy, so a tree
// ends on time even if this process hangs.
//
// No tree runs past the deadline, which is measured by the wall clock. A suspended machine cannot renew its lease,
// however, so the lease only ends once its duration has also passed on the awake clock, which stops during suspend.
// Between those two moments the trees are paused, and an extension resumes them.
type Lease struct {
	mu       sync.Mutex
	deadline time.Time
	// end is when the lease ends, on the awake clock.
	end     time.Duration
	changed chan struct{}
}

// NewLease returns a lease that is valid until deadline. For a limit that is never extended, use NewTimeLimit.
func NewLease(deadline time.Time) *Lease {
	deadline, left := onWallClock(deadline)
	return &Lease{deadline: deadline, end: awake.Now() + left, changed: make(chan struct{})}
}

// onWallClock returns a deadline as the wall clock now stands, and the time until then. It takes the shorter of the two clocks'
// readings: only the wall clock counts a suspend, and only the monotonic one is right after the wall clock was set back.
func onWallClock(deadline time.Time) (time.Time, time.Duration) {
	now := time.Now()
	left := min(deadline.Sub(now), deadline.Round(0).Sub(now))
	return now.Round(0).Add(left), left
}

// NewTimeLimit returns a lease that ends after limit, not counting time in suspend. It never pauses its trees.
func NewTimeLimit(limit time.Duration) *Lease {
	return &Lease{deadline: time.Now().AddDate(100, 0, 0), end: awake.Now() + limit, changed: make(chan struct{})}
}

// Extend moves the deadline later, and continues trees that were paused. A lease that has ended stays ended.
func (l *Lease) Extend(deadline time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := awake.Now()
	deadline, left := onWallClock(deadline)
	if now < l.end && (deadline.After(l.deadline) || now+left > l.end) {
		l.set(deadline, max(l.end, now+left))
	}
}

// Revoke ends the lease now.
func (l *Lease) Revoke() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.set(time.Unix(1, 0), 0)
}

// Held reports whether the lease has not ended. After the machine was suspended, that can be true past the deadline.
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
func (l *Lease) watch() (leaseTerm, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return leaseTerm{Deadline: l.deadline, Left: l.end - awake.Now()}, l.changed
}

// awaitValid returns the lease's term once a tree may run under it. If the deadline passed while the machine was
// suspended, it waits for an extension.
func (l *Lease) awaitValid(ctx context.Context) (leaseTerm, error) {
	for {
		current, changed := l.watch()
		if current.Left <= 0 {
			return leaseTerm{}, ErrLeaseEnded
		}
		if time.Now().Before(current.Deadline) {
			return current, nil
		}
		select {
		case <-changed:
		case <-time.After(current.Left):
		case <-ctx.Done():
			return leaseTerm{}, context.Cause(ctx)
		}
	}
}
