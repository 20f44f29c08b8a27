package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/wire"
)

// tunnelStepTimeout bounds opening and closing, which a runner that knows no tunnels never answers.
const tunnelStepTimeout = 10 * time.Second

// Tunnels lets a run's own connector use that run's network, over the link on which a tool call arrived.
type Tunnels struct{}

// Dialer returns a function that connects to the calling run's proxy. It still works after the call has ended.
func (Tunnels) Dialer(ctx context.Context) connector.Dialer {
	from, linked := ctx.Value(callerKey{}).(caller)
	return func(ctx context.Context) (io.ReadWriteCloser, error) {
		if !linked {
			return nil, errors.New("the call did not come from a runner")
		}
		t := &tunnel{caller: from, stream: rand.Text()}
		t.ctx, t.cancel = context.WithCancel(ctx)
		if err := t.briefly(t.ctx, wire.TunnelOpen); err != nil {
			t.cancel()
			return nil, err
		}
		return t, nil
	}
}

type tunnel struct {
	caller
	stream string
	ctx    context.Context
	cancel context.CancelFunc
	unread []byte
}

func (t *tunnel) Read(p []byte) (n int, err error) {
	if len(t.unread) == 0 {
		if t.unread, err = t.step(t.ctx, wire.TunnelRead, nil); err != nil {
			return 0, err
		} else if len(t.unread) == 0 {
			return 0, io.EOF
		}
	}
	n = copy(p, t.unread)
	t.unread = t.unread[n:]
	return n, nil
}

func (t *tunnel) Write(p []byte) (n int, err error) {
	for chunk := range slices.Chunk(p, wire.TunnelChunkBytes) {
		if _, err := t.step(t.ctx, wire.TunnelWrite, chunk); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}

func (t *tunnel) Close() error {
	t.cancel()
	return t.briefly(context.WithoutCancel(t.ctx), wire.TunnelClose)
}

func (t *tunnel) briefly(ctx context.Context, step wire.TunnelStep) error {
	ctx, cancel := context.WithTimeout(ctx, tunnelStepTimeout)
	defer cancel()
	_, err := t.step(ctx, step, nil)
	return err
}

func (t *tunnel) step(ctx context.Context, step wire.TunnelStep, data []byte) ([]byte, error) {
	reply, err := t.peer.Call(ctx, wire.Message{Tunnel: &wire.Tunnel{Lease: t.lease, Stream: t.stream, Step: step, Data: data}})
	if err != nil || reply.TunnelData == nil {
		return nil, err
	}
	return reply.TunnelData.Data, nil
}
