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
	minRedialDelay = 50 * time.Millisecond
	maxRedialDelay = 2 * time.Second
	// handshakeTimeout limits the total time for dialling and exchanging Hello and Welcome.
	handshakeTimeout = 15 * time.Second
)

// Dial opens a link to the hub. If it returns a *fault.Error that is not transient, such as a rejected token, the
// runner exits. Other errors are retried.
type Dial func(ctx context.Context) (wire.Link, error)

// linkHolder holds the current link to the hub, if there is one, and lets callers wait for the next.
type linkHolder struct {
	mu   sync.Mutex
	peer *wire.Peer
	// changed is closed when peer is replaced.
	changed chan struct{}
	// closed means that there will be no further link.
	closed bool
}

func (l *linkHolder) current() *wire.Peer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.peer
}

// close makes all current and future calls of await fail.
func (l *linkHolder) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.set(nil)
}

func (l *linkHolder) set(peer *wire.Peer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed != nil {
		close(l.changed)
	}
	l.peer, l.changed = peer, nil
}

// await waits for a link other than broken, which may be nil, and returns it.
func (l *linkHolder) await(ctx context.Context, broken *wire.Peer) (*wire.Peer, error) {
	for {
		l.mu.Lock()
		if l.changed == nil {
			l.changed = make(chan struct{})
		}
		peer, changed, closed := l.peer, l.changed, l.closed
		l.mu.Unlock()
		if closed {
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

// call sends a request to the hub. If the link breaks, it waits for a new one and sends the request again, which is
// safe because every request is idempotent.
func (c *hubSession) call(ctx context.Context, request wire.Message) (reply wire.Message, err error) {
	if request.ToolCall != nil && len(request.ToolCall.Arguments) > wire.MaxArgumentBytes {
		return reply, fault.New(fault.TooLarge, "the arguments are over the limit of %d MiB; pass a file's path", wire.MaxArgumentBytes>>20)
	}
	for peer := (*wire.Peer)(nil); ; {
		if peer, err = c.links.await(ctx, peer); err != nil {
			return reply, err
		}
		if reply, err = peer.Call(ctx, request); !errors.Is(err, wire.ErrClosed) {
			return reply, err
		}
		peer.Close()
	}
}

// callWithRetry is like call, but also retries for up to one lease duration while the hub's database or blob store is
// unavailable. It is for the runner's own requests, whose failure would fail the run. An agent's tool calls do not use
// it, since the agent retries those itself.
func (c *hubSession) callWithRetry(ctx context.Context, request wire.Message) (wire.Message, error) {
	for began, pause := awake.Now(), minRetryDelay; ; pause = min(2*pause, maxRetryDelay) {
		reply, err := c.call(ctx, request)
		if !fault.Is(err, fault.Unavailable) || awake.Now()-began > c.leaseDuration() {
			return reply, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return reply, ctx.Err()
		}
	}
}

// maintainLink dials again whenever the link breaks. It returns when ctx ends or the hub rejects this runner.
func (c *hubSession) maintainLink(ctx context.Context, dial Dial) error {
	for pause, warned := minRedialDelay, false; ; pause = min(2*pause, maxRedialDelay, c.leaseDuration()/20) {
		began := time.Now()
		connected, err := c.link(ctx, dial)
		if ctx.Err() != nil {
			return nil
		}
		if _, refused := errors.AsType[*fault.Error](err); refused && !isTransient(err) {
			return err
		}
		if connected && time.Since(began) > maxRedialDelay {
			pause = minRedialDelay
		}
		if connected || !warned {
			warned = true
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
func (c *hubSession) link(ctx context.Context, dial Dial) (connected bool, err error) {
	handshake, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	link, err := dial(handshake)
	if err != nil {
		return false, err
	}
	peer := wire.NewPeer(link)
	var serveErr error
	var serving sync.WaitGroup
	defer serving.Wait()
	defer peer.Close()
	serving.Go(func() { serveErr = peer.Serve(ctx, func(m wire.Message) { c.handle(peer, m) }) })
	if err := c.hello(handshake, peer); err != nil {
		return false, err
	}
	c.links.set(peer)
	defer c.links.set(nil)
	c.renewLeases(ctx, peer)
	serving.Wait()
	return true, serveErr
}

func (c *hubSession) hello(ctx context.Context, peer *wire.Peer) error {
	hello := &wire.Hello{Version: wire.Version, Host: c.config.Host, MaxRuns: c.config.MaxRuns, Once: c.config.Once}
	hello.Instance = c.instance
	hello.Again = c.leaseSeconds.Load() > 0
	hello.Clock = time.Now().UnixMilli()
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
