package awake

import (
	"sync"
	"time"
)

// Timer is a time.Timer that counts only the time awake.
type Timer struct {
	mu      sync.Mutex
	timer   *time.Timer
	due     time.Duration
	stopped bool
}

// AfterFunc calls fn in its own goroutine once this process has been awake for d.
func AfterFunc(d time.Duration, fn func()) *Timer {
	t := &Timer{due: Now() + d}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer = time.AfterFunc(d, func() {
		if t.expire() {
			fn()
		}
	})
	return t
}

// expire reports whether the timer is due. If the process has slept meanwhile, it restarts the timer for the time that is left.
func (t *Timer) expire() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		return false
	}
	if left := t.due - Now(); left > 0 {
		t.timer.Reset(left)
		return false
	}
	t.stopped = true
	return true
}

// Reset starts the timer again, to be due after d.
func (t *Timer) Reset(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.due, t.stopped = Now()+d, false
	t.timer.Reset(d)
}

// Stop keeps the function from being called, unless it has been already.
func (t *Timer) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
	t.timer.Stop()
}
