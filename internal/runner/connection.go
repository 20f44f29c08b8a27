package runner

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/wire"
)

// patience is how long a runner waits once it has no reason to wait for ever.
type patience struct {
	// reply is for each message to the hub.
	reply time.Duration
	// delivery is for committing and pushing a run's work.
	delivery time.Duration
}

var defaultPatience = patience{reply: 10 * time.Second, delivery: time.Minute}

// connection is the runner's dealings with its hub, over one link after another.
type connection struct {
	*Runner
	instance string
	line     line
	// closing ends when the runner shuts down.
	closing context.Context
	// welcomed closes once leaseSeconds is set, or will never be.
	welcomed     chan struct{}
	welcome      func()
	leaseSeconds atomic.Int64
	// runEnded holds a value after a run has left live or recovering.
	runEnded chan struct{}

	mu   sync.Mutex
	live map[wire.Lease]*run
	// recovering holds the runs of an earlier process whose events are being handed in.
	recovering map[wire.Lease]bool
	seen       history
	ended      bool
	running    sync.WaitGroup
	sweeper    sweeper
	// sending counts the hub's requests that are being answered.
	sending sync.WaitGroup
	// savingFolders holds the wire.Lease of each run whose plain folder the hub is storing.
	savingFolders sync.Map
}

func newConnection(r *Runner) *connection {
	c := &connection{
		Runner: r, instance: rand.Text(), welcomed: make(chan struct{}), runEnded: make(chan struct{}, 1),
		live: map[wire.Lease]*run{}, recovering: map[wire.Lease]bool{},
	}
	c.welcome = sync.OnceFunc(func() { close(c.welcomed) })
	return c
}

func (c *connection) serve(ctx context.Context, dial Dial) error {
	closing, beginClosing := context.WithCancel(ctx)
	defer beginClosing()
	c.closing = closing
	// The link outlives ctx, to carry the last reports.
	linked, unlink := context.WithCancel(context.WithoutCancel(ctx))
	defer c.sending.Wait()
	var background sync.WaitGroup
	defer background.Wait()
	defer unlink()

	leftovers := c.leftoverRunFolders()
	background.Go(func() { c.sweep(linked, leftovers) })
	background.Go(func() { c.sweepRegularly(closing) })
	c.recoverJournals()
	refused, drained := make(chan error, 1), make(chan struct{})
	background.Go(func() { refused <- c.stayLinked(linked, dial) })
	background.Go(func() { c.awaitDrained(closing); close(drained) })

	var err error
	select {
	case <-drained:
		c.announceDrain(linked)
	case err = <-refused:
		c.line.shut()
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
	return err
}

// awaitDrained returns once the runner was asked to drain and has no run left, or ctx ends.
func (c *connection) awaitDrained(ctx context.Context) {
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

// announceDrain comes before the runs end, so that the hub does not hand their successors to this runner.
// A link that is made later says the same in its hello.
func (c *connection) announceDrain(ctx context.Context) {
	c.Drain()
	ctx, cancel := context.WithTimeout(ctx, c.patience.reply)
	defer cancel()
	if peer := c.line.current(); peer != nil {
		if _, err := peer.Call(ctx, wire.Message{Drain: &wire.Drain{}}); err != nil && ctx.Err() == nil {
			c.config.Log.Warn("could not tell the server that the runner is stopping", "error", err)
		}
	}
}

func (c *connection) handle(from *wire.Peer, m wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case m.Start != nil:
		c.begin(*m.Start)
	case m.ReadFile != nil:
		live := c.live[m.ReadFile.Lease]
		c.sending.Go(func() { c.sendFile(from, m, live) })
	case m.Job != nil:
		c.sending.Go(func() { c.answerJob(from, m) })
	case m.Steer != nil:
		if live := c.live[m.Steer.Lease]; live != nil {
			live.steering.add(*m.Steer)
		}
	case m.Progress != nil:
		if live := c.live[m.Progress.Lease]; live != nil {
			live.tools.watchers.tell(*m.Progress)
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
func (c *connection) begin(start wire.Start) {
	if c.ended && len(c.live) == 0 {
		return // nothing keeps the link open for a report; the hub ends the run with its lease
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

func (c *connection) forget(lease wire.Lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.live, lease)
	delete(c.recovering, lease)
	select {
	case c.runEnded <- struct{}{}:
	default:
	}
}

// lingering returns a context that ends a while after trigger does.
func lingering(trigger context.Context, while time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	forget := context.AfterFunc(trigger, func() {
		select {
		case <-time.After(while):
			cancel()
		case <-ctx.Done():
		}
	})
	return ctx, func() { forget(); cancel() }
}
