package runner

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/wire"
)

// shutdownTimeouts limit how long a runner keeps waiting once it has begun to shut down.
type shutdownTimeouts struct {
	// reply is the limit for each request to the hub.
	reply time.Duration
	// delivery is the limit for committing and pushing a run's work.
	delivery time.Duration
}

var defaultTimeouts = shutdownTimeouts{reply: 10 * time.Second, delivery: time.Minute}

// hubSession is the runner's state while it serves a hub. It outlives individual links, which are redialled when they break.
type hubSession struct {
	*Runner
	instance string
	links    linkHolder
	// closing ends when the runner shuts down.
	closing context.Context
	// welcomed is closed once the hub's Welcome has set leaseSeconds, or when the session ends without one.
	welcomed     chan struct{}
	welcome      func()
	leaseSeconds atomic.Int64
	// runEnded is signalled whenever a run is removed from live or recovering.
	runEnded chan struct{}

	mu   sync.Mutex
	live map[wire.Lease]*run
	// recovering holds the runs of an earlier runner process whose journaled events are being sent to the hub.
	recovering map[wire.Lease]bool
	seen       commandHistory
	ended      bool
	running    sync.WaitGroup
	sweeper    sweeper
	// makingSpares tracks the clones that are being made ahead. They are not work: closing ends them, and nothing waits for them to finish.
	makingSpares sync.WaitGroup
	// sending tracks the goroutines that answer the hub's requests.
	sending sync.WaitGroup
	// savingFolders holds the wire.Lease of each run whose plain folder the hub is storing.
	savingFolders sync.Map
}

func newHubSession(r *Runner) *hubSession {
	c := &hubSession{
		Runner: r, instance: rand.Text(), welcomed: make(chan struct{}), runEnded: make(chan struct{}, 1),
		live: map[wire.Lease]*run{}, recovering: map[wire.Lease]bool{},
	}
	c.welcome = sync.OnceFunc(func() { close(c.welcomed) })
	return c
}

func (c *hubSession) serve(ctx context.Context, dial Dial) error {
	closing, beginClosing := context.WithCancel(ctx)
	defer beginClosing()
	c.closing = closing
	// The link stays open after ctx ends, so that the runs can report their results.
	linked, unlink := context.WithCancel(context.WithoutCancel(ctx))
	defer c.sending.Wait()
	var background sync.WaitGroup
	defer background.Wait()
	defer unlink()

	leftovers := c.leftoverRunFolders()
	background.Go(func() { c.removeLeftoverFolders(linked, leftovers) })
	background.Go(func() { c.sweepRegularly(closing) })
	c.recoverJournals()
	refused, drained := make(chan error, 1), make(chan struct{})
	background.Go(func() { refused <- c.maintainLink(linked, dial) })
	background.Go(func() { c.awaitDrained(closing); close(drained) })

	var err error
	select {
	case <-drained:
		c.announceDrain(linked)
	case err = <-refused:
		c.links.close()
	}
	c.mu.Lock()
	c.ended = true
	for _, live := range c.live {
		if err != nil {
			live.loseLease()
		}
		live.stop(errShutdown)
	}
	c.mu.Unlock()
	c.welcome()
	beginClosing()
	c.running.Wait()
	c.makingSpares.Wait()
	return err
}

// awaitDrained returns once the runner was asked to drain and has no run left, or ctx ends.
func (c *hubSession) awaitDrained(ctx context.Context) {
	select {
	case <-c.draining:
	case <-ctx.Done():
		return
	}
	c.announceDrain(ctx)
	for {
		c.mu.Lock()
		left := len(c.live) + len(c.recovering)
		c.mu.Unlock()
		if left == 0 {
			return
		}
		select {
		case <-c.runEnded:
		case <-ctx.Done():
			return
		}
	}
}

// announceDrain tells the hub to send no more runs. It must be called before the live runs end, or the hub could give
// their follow-up runs to this runner. A link that is opened later sets Hello.Draining instead.
func (c *hubSession) announceDrain(ctx context.Context) {
	c.Drain()
	ctx, cancel := context.WithTimeout(ctx, c.timeouts.reply)
	defer cancel()
	if peer := c.links.current(); peer != nil {
		if _, err := peer.Call(ctx, wire.Message{Drain: &wire.Drain{}}); err != nil && ctx.Err() == nil {
			c.config.Log.Warn("could not tell the server that the runner is stopping", "error", err)
		}
	}
}

func (c *hubSession) handle(from *wire.Peer, m wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case m.Start != nil:
		c.begin(*m.Start)
	case m.ReadFile != nil:
		live := c.live[m.ReadFile.Lease]
		c.sending.Go(func() { c.sendFile(from, m, live) })
	case m.Tunnel != nil:
		live := c.live[m.Tunnel.Lease]
		c.sending.Go(func() { c.answerTunnel(from, m, live) })
	case m.Job != nil:
		c.sending.Go(func() { c.answerJob(from, m) })
	case m.Steer != nil:
		if live := c.live[m.Steer.Lease]; live != nil {
			live.steering.add(*m.Steer)
		}
	case m.Progress != nil:
		if live := c.live[m.Progress.Lease]; live != nil {
			live.tools.watchers.dispatch(*m.Progress)
		}
	case m.Stop != nil:
		cause := cancelled(m.Stop.Reason)
		if live := c.live[m.Stop.Lease]; live != nil {
			live.stop(cause)
		} else {
			c.seen.stopEarly(m.Stop.Lease, cause)
		}
	}
}

// begin starts a run unless it was started before. The caller holds mu.
func (c *hubSession) begin(start wire.Start) {
	if c.ended && len(c.live) == 0 {
		return // the link is closing, so it could not report; the hub ends the run when its lease expires
	}
	first, stopped := c.seen.start(start.Lease)
	if !first || c.live[start.Lease] != nil {
		return
	}
	if c.config.ServerURL != "" {
		start.ServerURL = c.config.ServerURL
	}
	r := newRun(c, start)
	if stopped != nil {
		r.stop(stopped)
	} else if c.ended {
		r.stop(errShutdown)
	}
	c.live[start.Lease] = r
	if c.config.Once {
		c.Drain()
	}
	c.running.Go(func() {
		r.execute()
		c.forget(start.Lease)
	})
}

func (c *hubSession) forget(lease wire.Lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.live, lease)
	delete(c.recovering, lease)
	select {
	case c.runEnded <- struct{}{}:
	default:
	}
}

// withGracePeriod returns a context that is cancelled when the grace period has passed after trigger ends.
func withGracePeriod(trigger context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	forget := context.AfterFunc(trigger, func() {
		select {
		case <-time.After(grace):
			cancel()
		case <-ctx.Done():
		}
	})
	return ctx, func() { forget(); cancel() }
}
