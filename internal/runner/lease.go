package runner

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/wire"
)

// deadlineFrom is when a lease granted at the given time ends here. It is a tenth short of
// the hub's, which leaves time for the message's way and for the kill.
func (c *connection) deadlineFrom(granted time.Time) time.Time {
	return granted.Add(c.leaseTime - c.leaseTime/10)
}

// renewLeases extends the live runs' leases three times in each lease's span.
func (c *connection) renewLeases(ctx context.Context) {
	ticker := time.NewTicker(c.leaseTime / 3)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.renew(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (c *connection) renew(ctx context.Context) {
	held := c.heldRuns()
	if len(held) == 0 {
		return
	}
	request := &wire.Renew{}
	for _, r := range held {
		request.Leases = append(request.Leases, r.start.Lease)
	}
	// A later reply would come after the leases have ended.
	waiting, cancel := context.WithTimeout(ctx, c.leaseTime*2/3)
	defer cancel()
	sent := time.Now()
	reply, err := c.peer.Call(waiting, wire.Message{Renew: request})
	if err != nil || reply.Renewed == nil {
		if ctx.Err() == nil {
			c.config.Log.Warn("could not renew the runs' leases", "error", err)
		}
		return
	}
	for _, r := range held {
		if slices.Contains(reply.Renewed.Lost, r.start.RunID) {
			r.loseLease()
		} else {
			r.lease().Extend(c.deadlineFrom(sent))
		}
	}
}

// heldRuns lists the runs whose lease holds, and stops the others.
func (c *connection) heldRuns() []*run {
	c.mu.Lock()
	defer c.mu.Unlock()
	var held []*run
	for _, r := range c.live {
		if r.lease().Held() {
			held = append(held, r)
		} else {
			r.loseLease()
		}
	}
	return held
}

// loseLease kills the run's processes at once and bars its push.
func (r *run) loseLease() {
	r.stop(errLeaseLost)
	r.lease().Revoke()
	r.hurry()
}
