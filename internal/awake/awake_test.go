package awake

import (
	"testing"
	"time"
)

func TestOnlyShortGapsCountAsTimeAwake(t *testing.T) {
	for name, test := range map[string]struct{ monotonic, wall, awake, slept time.Duration }{
		"running":             {time.Second, time.Second, time.Second, 0},
		"the machine slept":   {time.Second, time.Hour, 0, time.Hour},
		"stopped by a signal": {time.Hour, time.Hour, 0, time.Hour},
		"the clock set back":  {time.Second, -time.Hour, time.Second, 0},
	} {
		c := &Clock{lastRead: time.Now()}
		c.advance(test.monotonic, test.wall)
		if c.elapsed != test.awake {
			t.Errorf("%s: awake for %v, want %v", name, c.elapsed, test.awake)
		}
		if slept := c.sleptWithin(time.Minute); slept != test.slept {
			t.Errorf("%s: slept for %v, want %v", name, slept, test.slept)
		}
		for range 61 {
			c.advance(time.Second, time.Second)
		}
		if slept := c.sleptWithin(time.Minute); slept != 0 {
			t.Errorf("%s: a minute later, slept for %v", name, slept)
		}
	}
}
