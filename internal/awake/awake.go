// Package awake provides a clock that stops while this process is not running: when the machine sleeps, a virtual machine or
// container is paused, or the process is stopped by a signal. Go's monotonic clock stops only when the machine sleeps.
//
// After its first use, the process-wide clock is read twice a second in the background. A much longer gap between two
// readings counts as sleep.
package awake

import (
	"sync"
	"time"
)

const (
	// ReadInterval is how often a Clock is to be read.
	ReadInterval = 500 * time.Millisecond
	// minSleep is the shortest gap between two readings that counts as sleep. A shorter gap may only mean that the machine is busy.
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

// SleptWithin returns the total length of this process's recent sleeps. It looks back by span, measured in time awake.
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

// advance updates the clock, given the time since the last reading as measured by the monotonic clock and by the wall clock.
// If either shows a long gap, the gap is recorded as sleep. The caller holds mu.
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
