package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/internal/wire"
)

const (
	// renewalsPerLease is high so that nearly the whole lease is left when an outage begins.
	renewalsPerLease = 20
	// An idle runner only shows that it is there.
	idleRenewalsPerLease = 3
	// assumedLeaseSeconds paces a runner that has not been greeted yet.
	assumedLeaseSeconds = 60
	// minRenewalWait keeps a busy server from being taken for a dead link when leases are short.
	minRenewalWait = 2 * time.Second
)

func (c *connection) leaseSpan() time.Duration {
	return time.Duration(cmp.Or(c.leaseSeconds.Load(), assumedLeaseSeconds)) * time.Second
}

// deadlineFrom is when a lease granted at the given time ends here. It is a little short of
// the hub's, which leaves time for the message's way and for the kill.
func (c *connection) deadlineFrom(granted time.Time) time.Time {
	return granted.Add(c.leaseSpan() - c.leaseSpan()/10)
}

// renewLeases extends the live runs' leases until the link ends. It closes a link that gives no answer.
func (c *connection) renewLeases(ctx context.Context, peer *wire.Peer) {
	ticker := time.NewTicker(c.leaseSpan() / renewalsPerLease)
	defer ticker.Stop()
	// By the wall clock, since the hub gives no run to a runner whose last clock reading is from before a sleep.
	for last := time.Now().Round(0); ; {
		if held := c.heldRuns(); len(held) > 0 || time.Since(last).Abs() >= c.leaseSpan()/idleRenewalsPerLease {
			last = time.Now().Round(0)
			if err := c.renew(ctx, peer, held); errors.Is(err, context.DeadlineExceeded) {
				peer.Close()
			} else if err != nil && ctx.Err() == nil && !errors.Is(err, wire.ErrClosed) {
				c.config.Log.Warn("could not renew the runs' leases", "error", err)
			}
		}
		select {
		case <-ticker.C:
		case <-peer.Done():
			return
		}
	}
}

func (c *connection) renew(ctx context.Context, peer *wire.Peer, held []*run) error {
	sent := time.Now()
	request := &wire.Renew{Clock: sent.UnixMilli()}
	for _, r := range held {
		request.Leases = append(request.Leases, r.start.Lease)
	}
	ctx, cancel := context.WithTimeout(ctx, max(c.leaseSpan()/4, minRenewalWait))
	defer cancel()
	reply, err := peer.Call(ctx, wire.Message{Renew: request})
	if err != nil || reply.Renewed == nil {
		return err
	}
	for _, r := range held {
		if slices.Contains(reply.Renewed.Lost, r.start.RunID) {
			r.loseLease()
		} else {
			r.lease().Extend(c.deadlineFrom(sent))
		}
	}
	return nil
}

func (c *connection) heldRuns() []*run {
	c.mu.Lock()
	defer c.mu.Unlock()
	var held []*run
	for _, r := range c.live {
		if r.lease().Held() {
			held = append(held, r)
		}
	}
	return held
}

// watchLease stops the run when its lease runs out, until the returned function is called.
func (r *run) watchLease() (end func()) {
	ended := make(chan struct{})
	go func() {
		// After a sleep the lease is still held and its processes are paused, until a renewal says whether the run goes on.
		for r.lease().Held() {
			select {
			case <-time.After(r.conn.leaseSpan() / renewalsPerLease):
			case <-ended:
				return
			}
		}
		r.loseLease()
	}()
	return func() { close(ended) }
}

// loseLease kills the run's processes at once and bars its push.
func (r *run) loseLease() {
	r.stop(errLeaseLost)
	r.lease().Revoke()
	r.letGo()
}
