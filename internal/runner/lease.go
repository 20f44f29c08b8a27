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
	// idleRenewalsPerLease applies when there are no runs, and a renewal is only a heartbeat.
	idleRenewalsPerLease = 3
	// assumedLeaseSeconds is used until the hub's Welcome gives the real duration.
	assumedLeaseSeconds = 60
	// minRenewalWait is the minimum timeout of a renewal. With short leases, a busy server could otherwise be mistaken
	// for a dead link.
	minRenewalWait = 2 * time.Second
)

func (c *hubSession) leaseDuration() time.Duration {
	return time.Duration(cmp.Or(c.leaseSeconds.Load(), assumedLeaseSeconds)) * time.Second
}

// deadlineFrom returns the runner's deadline for a lease granted at the given time. It is 10% earlier than the hub's,
// which allows for network delay and for the time that killing the processes takes.
func (c *hubSession) deadlineFrom(granted time.Time) time.Time {
	return granted.Add(c.leaseDuration() - c.leaseDuration()/10)
}

// renewLeases extends the live runs' leases until the link ends. It closes a link that gives no answer.
func (c *hubSession) renewLeases(ctx context.Context, peer *wire.Peer) {
	ticker := time.NewTicker(c.leaseDuration() / renewalsPerLease)
	defer ticker.Stop()
	// Round(0) makes the comparison use the wall clock, so a heartbeat is sent right after a suspend. The hub assigns
	// no runs to a runner whose last reported clock value is from before the suspend.
	for last := time.Now().Round(0); ; {
		if held := c.heldRuns(); len(held) > 0 || time.Since(last).Abs() >= c.leaseDuration()/idleRenewalsPerLease {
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

func (c *hubSession) renew(ctx context.Context, peer *wire.Peer, held []*run) error {
	sent := time.Now()
	request := &wire.Renew{Clock: sent.UnixMilli(), PatienceMs: (c.leaseDuration() / renewalsPerLease).Milliseconds()}
	for _, r := range held {
		request.Leases = append(request.Leases, r.start.Lease)
	}
	ctx, cancel := context.WithTimeout(ctx, max(c.leaseDuration()/4, minRenewalWait))
	defer cancel()
	reply, err := peer.Call(ctx, wire.Message{Renew: request})
	if err != nil || reply.Renewed == nil {
		return err
	}
	for _, r := range held {
		if slices.Contains(reply.Renewed.Lost, r.start.RunID) {
			r.loseLease()
		} else if !slices.Contains(reply.Renewed.Locked, r.start.RunID) {
			r.lease().Extend(c.deadlineFrom(sent))
		}
	}
	return nil
}

func (c *hubSession) heldRuns() []*run {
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
		// After a suspend the lease still counts as held, with its processes paused, until a renewal decides whether
		// the run continues.
		for r.lease().Held() {
			select {
			case <-time.After(r.hub.leaseDuration() / renewalsPerLease):
			case <-ended:
				return
			}
		}
		r.loseLease()
	}()
	return func() { close(ended) }
}

// loseLease kills the run's processes at once and prevents it from pushing.
func (r *run) loseLease() {
	r.stop(errLeaseLost)
	r.lease().Revoke()
	r.markLeaseLost()
}
