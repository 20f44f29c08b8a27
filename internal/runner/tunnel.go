package runner

import (
	"context"
	"net"
	"slices"
	"sync"

	"github.com/belay/belay/internal/allowlist"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runner/egress"
	"github.com/belay/belay/internal/wire"
)

var errNoTunnel = fault.New(fault.Unavailable, "the connection to the run's network has ended")

// browsersOwnHosts are called by Chromium itself. Nobody is asked to allow them, since no page needs them.
var browsersOwnHosts = []string{
	"update.googleapis.com", "clients2.google.com", "android.clients.google.com", "content-autofill.googleapis.com",
	"optimizationguide-pa.googleapis.com",
}

// tunnels are the connections of a run's own connectors, which run on the server, to a proxy into the run's network. It is
// that proxy's net.Listener.
type tunnels struct {
	ctx     context.Context
	stop    context.CancelFunc
	opened  chan net.Conn
	streams sync.Map
}

// serveTunnels gives connectors what the run's proxy allows, with the run's localhost.
func (r *run) serveTunnels(proxy egress.Proxy) {
	t := &tunnels{opened: make(chan net.Conn)}
	t.ctx, t.stop = context.WithCancel(r.network.ctx)
	proxy.Localhost = r.processes.dial
	proxy.Record = func(asked string, target allowlist.Target, refusal *egress.Refusal) error {
		if refusal != nil && slices.Contains(browsersOwnHosts, target.Host) {
			return nil
		}
		return r.recordContact(asked, target, refusal)
	}
	r.network.serving.Go(func() { proxy.Serve(t.ctx, t) })
	r.network.tunnels.Store(t)
}

// answerTunnel answers one of the hub's Tunnel requests. r is the run that it names, or nil if that run is not live.
func (c *hubSession) answerTunnel(to *wire.Peer, request wire.Message, r *run) {
	reply := wire.Message{Error: errNoTunnel}
	if r != nil && r.network.tunnels.Load() != nil {
		if data, err := r.network.tunnels.Load().step(to, *request.Tunnel); err == nil {
			reply = wire.Message{TunnelData: &wire.TunnelData{Data: data}}
		}
	}
	_ = to.Reply(context.WithoutCancel(c.closing), request, reply) // the hub notices a broken link itself
}

// stream is the hub's end of one connection.
type stream struct {
	net.Conn
	close context.CancelFunc
}

func (t *tunnels) step(link *wire.Peer, request wire.Tunnel) (data []byte, err error) {
	if request.Step == wire.TunnelOpen {
		return nil, t.open(link, request.Stream)
	}
	found, isOpen := t.streams.Load(request.Stream)
	if !isOpen {
		return nil, errNoTunnel
	}
	switch s := found.(stream); request.Step {
	case wire.TunnelWrite:
		_, err = s.Write(request.Data)
	case wire.TunnelRead:
		data = make([]byte, wire.TunnelChunkBytes)
		n, _ := s.Read(data) // any error is the end
		data = data[:n]
	case wire.TunnelClose, wire.TunnelOpen:
		s.close()
	}
	return data, err
}

func (t *tunnels) open(link *wire.Peer, name string) error {
	near, far := net.Pipe()
	select {
	case t.opened <- far:
	case <-t.ctx.Done():
		return errNoTunnel
	}
	ctx, cancel := context.WithCancel(t.ctx)
	t.streams.Store(name, stream{near, cancel})
	go func() {
		defer cancel()
		select {
		case <-ctx.Done():
		case <-link.Done():
		}
		t.streams.Delete(name)
		_ = near.Close() // a pipe's Close cannot fail
	}()
	return nil
}

func (t *tunnels) Accept() (net.Conn, error) {
	select {
	case conn := <-t.opened:
		return conn, nil
	case <-t.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (t *tunnels) Close() error {
	t.stop()
	return nil
}

func (*tunnels) Addr() net.Addr { return &net.TCPAddr{} }
