package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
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

// connection is the runner's side of one link.
type connection struct {
	*Runner
	peer *wire.Peer
	// closing ends when the runner shuts down or the link breaks.
	closing context.Context
	// welcomed closes once leaseTime is set, or will never be.
	welcomed  chan struct{}
	leaseTime time.Duration

	mu      sync.Mutex
	live    map[wire.Lease]*run
	seen    history
	ended   bool
	running sync.WaitGroup
	// sending counts the pieces of files on their way to the hub.
	sending sync.WaitGroup
}

func newConnection(r *Runner, link wire.Link) *connection {
	return &connection{Runner: r, peer: wire.NewPeer(link), welcomed: make(chan struct{}), live: map[wire.Lease]*run{}}
}

func (c *connection) serve(ctx context.Context) error {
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
	broken := make(chan error, 1)
	background.Go(func() { broken <- c.peer.Serve(linked, c.handle) })

	err := c.hello(ctx)
	if err == nil {
		background.Go(func() { c.renewLeases(linked) })
		select {
		case <-ctx.Done():
			c.drain(linked)
		case cause := <-broken:
			err = fmt.Errorf("the link to the server broke: %w", cause)
		}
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
	beginClosing()
	c.running.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (c *connection) hello(ctx context.Context) error {
	defer close(c.welcomed)
	reply, err := c.peer.Call(ctx, wire.Message{Hello: &wire.Hello{Version: wire.Version, MaxRuns: c.config.MaxRuns}})
	if err != nil {
		return fmt.Errorf("greet the server: %w", err)
	}
	if reply.Welcome == nil || reply.Welcome.LeaseSeconds <= 0 {
		return errors.New("the server's greeting names no lease; run the same version of Belay on both")
	}
	c.leaseTime = time.Duration(reply.Welcome.LeaseSeconds) * time.Second
	return nil
}

// drain comes before the runs end, so that the hub does not hand their retries to this runner.
func (c *connection) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.patience.reply)
	defer cancel()
	if err := c.peer.Send(ctx, wire.Message{Drain: &wire.Drain{}}); err != nil {
		c.config.Log.Warn("could not tell the server that the runner is stopping", "error", err)
	}
}

func (c *connection) call(ctx context.Context, request wire.Message) (wire.Message, error) {
	return c.peer.Call(ctx, request)
}

func (c *connection) handle(m wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case m.Start != nil:
		c.begin(*m.Start)
	case m.ReadFile != nil:
		live := c.live[m.ReadFile.Lease]
		c.sending.Go(func() { c.sendFile(m, live) })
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
		return // nothing keeps the link open for a report; the hub ends the run when it closes
	}
	first, stopped := c.seen.start(start.Lease)
	if !first || c.live[start.Lease] != nil {
		return
	}
	r := newRun(c, start)
	if stopped != nil {
		r.stop(stopped)
	} else if c.ended {
		r.stop(errShutdown)
	}
	c.live[start.Lease] = r
	c.running.Go(func() {
		r.execute()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.live, start.Lease)
	})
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
