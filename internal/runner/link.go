package runner

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/belay/belay/internal/awake"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

const (
	firstRedial = 50 * time.Millisecond
	lastRedial  = 2 * time.Second
	// greetingLimit bounds dialling and the hello together.
	greetingLimit = 15 * time.Second
)

// Dial opens a link to the hub. A *fault.Error that is the caller's own doing ends the runner.
type Dial func(ctx context.Context) (wire.Link, error)

// line holds the link that is up, if one is.
type line struct {
	mu   sync.Mutex
	peer *wire.Peer
	// changed closes when peer does.
	changed chan struct{}
	// over means that no link will be made again.
	over bool
}

func (l *line) current() *wire.Peer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.peer
}

// shut fails every wait, now and later.
func (l *line) shut() {
	l.mu.Lock()
	l.over = true
	l.mu.Unlock()
	l.set(nil)
}

func (l *line) set(peer *wire.Peer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed != nil {
		close(l.changed)
	}
	l.peer, l.changed = peer, nil
}

// await returns a link other than the broken one.
func (l *line) await(ctx context.Context, broken *wire.Peer) (*wire.Peer, error) {
	for {
		l.mu.Lock()
		if l.changed == nil {
			l.changed = make(chan struct{})
		}
		peer, changed, over := l.peer, l.changed, l.over
		l.mu.Unlock()
		if over {
			return nil, wire.ErrClosed
		}
		if peer != nil && peer != broken {
			return peer, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// call waits through any gap in the link and asks again, since every request is safe to repeat.
func (c *connection) call(ctx context.Context, request wire.Message) (reply wire.Message, err error) {
	if request.ToolCall != nil && len(request.ToolCall.Arguments) > wire.MaxArgumentBytes {
		return reply, fault.New(fault.TooLarge, "the arguments are over the limit of %d MiB; pass a file's path", wire.MaxArgumentBytes>>20)
	}
	for peer := (*wire.Peer)(nil); ; {
		if peer, err = c.line.await(ctx, peer); err != nil {
			return reply, err
		}
		if reply, err = peer.Call(ctx, request); !errors.Is(err, wire.ErrClosed) {
			return reply, err
		}
		peer.Close()
	}
}

// callThroughOutage also asks again, for as long as a lease, while the hub's database or blob store is away.
// It is for the runner's own requests, whose failure would be held against the run. An agent repeats its calls itself.
func (c *connection) callThroughOutage(ctx context.Context, request wire.Message) (wire.Message, error) {
	for began, pause := awake.Now(), firstRetry; ; pause = min(2*pause, lastRetry) {
		reply, err := c.call(ctx, request)
		if !fault.Is(err, fault.Unavailable) || awake.Now()-began > c.leaseSpan() {
			return reply, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return reply, ctx.Err()
		}
	}
}

// stayLinked dials again whenever the link breaks. It returns when ctx ends or the hub refuses this runner.
func (c *connection) stayLinked(ctx context.Context, dial Dial) error {
	for pause, told := firstRedial, false; ; pause = min(2*pause, lastRedial, c.leaseSpan()/20) {
		began := time.Now()
		greeted, err := c.link(ctx, dial)
		if ctx.Err() != nil {
			return nil
		}
		if _, refused := errors.AsType[*fault.Error](err); refused && !mayPass(err) {
			return err
		}
		if greeted && time.Since(began) > lastRedial {
			pause = firstRedial
		}
		if greeted || !told {
			told = true
			c.config.Log.Warn("no link to the server; trying again", "error", err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2+1)):
		case <-ctx.Done():
			return nil
		}
	}
}

// link serves one link until it breaks.
func (c *connection) link(ctx context.Context, dial Dial) (greeted bool, err error) {
	greeting, cancel := context.WithTimeout(ctx, greetingLimit)
	defer cancel()
	link, err := dial(greeting)
	if err != nil {
		return false, err
	}
	peer := wire.NewPeer(link)
	var broke error
	var serving sync.WaitGroup
	defer serving.Wait()
	defer peer.Close()
	serving.Go(func() { broke = peer.Serve(ctx, func(m wire.Message) { c.handle(peer, m) }) })
	if err := c.hello(greeting, peer); err != nil {
		return false, err
	}
	c.line.set(peer)
	defer c.line.set(nil)
	c.renewLeases(ctx, peer)
	serving.Wait()
	return true, broke
}

func (c *connection) hello(ctx context.Context, peer *wire.Peer) error {
	hello := &wire.Hello{Version: wire.Version, Host: c.config.Host, MaxRuns: c.config.MaxRuns, Once: c.config.Once}
	hello.Instance, hello.Again, hello.Clock = c.instance, c.leaseSeconds.Load() > 0, time.Now().UnixMilli()
	c.mu.Lock()
	hello.Draining = c.isDraining()
	for lease := range c.live {
		hello.Held = append(hello.Held, lease)
	}
	for lease := range c.recovering {
		hello.Held = append(hello.Held, lease)
	}
	c.mu.Unlock()
	reply, err := peer.Call(ctx, wire.Message{Hello: hello})
	if err != nil {
		return fmt.Errorf("greet the server: %w", err)
	}
	if reply.Welcome == nil || reply.Welcome.LeaseSeconds <= 0 {
		return fault.New(fault.Conflict, "the server's greeting names no lease; run the same version of Belay on both")
	}
	c.leaseSeconds.Store(int64(reply.Welcome.LeaseSeconds))
	c.welcome()
	if c.config.Linked != nil {
		c.config.Linked()
	}
	return nil
}
