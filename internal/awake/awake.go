// Package awake is a clock that stands still while this process does not run: when the machine sleeps, a virtual
// machine or container is paused, or the process is stopped by a signal. Go's monotonic clock leaves out only the first.
//
// The process's own clock is read twice a second from its first use on.
// A much longer gap between two readings counts as sleep.
package awake

import (
	"sync"
	"time"
)

const (
	// ReadInterval is how often a Clock is to be read.
	ReadInterval = 500 * time.Millisecond
	// minSleep is the shortest gap that counts as sleep. A shorter one may be a busy machine.
	minSleep = 2 * time.Second
	// maxSleeps is how many sleeps are remembered.
	maxSleeps = 256
)

// Clock counts the time awake from its first reading. Its owner must read it every ReadInterval.
type Clock struct {
	mu       sync.Mutex
	lastRead time.Time
	elapsed  time.Duration
	sleeps   []sleep
}

// sleep is a detected pause of the given length. at is the clock's reading when it happened.
type sleep struct{ at, length time.Duration }

var processClock = sync.OnceValue(func() *Clock {
	c := &Clock{}
	c.Now()
	go func() {
		for range time.Tick(ReadInterval) {
			c.Now()
		}
	}()
	return c
})

// Now is how long this process has been awake since the clock's first use.
func Now() time.Duration { return processClock().Now() }

// SleptWithin returns how long this process has slept in total during its last span of time awake.
func SleptWithin(span time.Duration) time.Duration { return processClock().sleptWithin(span) }

// Now reads the clock.
func (c *Clock) Now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if !c.lastRead.IsZero() {
		c.advance(now.Sub(c.lastRead), now.Round(0).Sub(c.lastRead.Round(0)))
	}
	c.lastRead = now
	return c.elapsed
}

// advance moves the clock on, given the time since the last reading by the monotonic and wall clocks. A long gap by either
// is recorded as sleep. The caller holds mu.
func (c *Clock) advance(monotonic, wall time.Duration) {
	gap := max(monotonic, wall)
	if gap < minSleep {
		c.elapsed += monotonic
		return
	}
	if len(c.sleeps) == maxSleeps {
		c.sleeps = c.sleeps[1:]
	}
	c.sleeps = append(c.sleeps, sleep{at: c.elapsed, length: gap})
}

func (c *Clock) sleptWithin(span time.Duration) (total time.Duration) {
	since := c.Now() - span
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.sleeps {
		if s.at >= since {
			total += s.length
		}
	}
	return total
}
