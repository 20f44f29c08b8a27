package wire

import (
	"context"
	"sync"
)

// Peer matches requests with their replies on one end of a link.
type Peer struct {
	link Link
	done chan struct{}

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan Message
}

// NewPeer wraps link. Nothing is received until Serve runs.
func NewPeer(link Link) *Peer {
	return &Peer{link: link, done: make(chan struct{}), waiting: map[uint64]chan Message{}}
}

// Serve receives until the link or ctx ends, and then closes the link. It passes every message
// that is not a reply to handle, in order; handle must not block.
func (p *Peer) Serve(ctx context.Context, handle func(Message)) error {
	defer close(p.done)
	defer func() { _ = p.link.Close() }()
	for {
		m, err := p.link.Receive(ctx)
		if err != nil {
			return err
		}
		if m.Re == 0 {
			handle(m)
		} else if reply := p.take(m.Re); reply != nil {
			reply <- m
		}
	}
}

// Send sends a message that has no reply.
func (p *Peer) Send(ctx context.Context, m Message) error { return p.link.Send(ctx, m) }

// Close closes the link, which ends Serve.
func (p *Peer) Close() { _ = p.link.Close() }

// Done closes when Serve has returned.
func (p *Peer) Done() <-chan struct{} { return p.done }

// Reply answers request.
func (p *Peer) Reply(ctx context.Context, request, reply Message) error {
	reply.Re = request.ID
	return p.link.Send(ctx, reply)
}

// Call sends a request and waits for its reply. The other side's refusal is returned as a *fault.Error.
func (p *Peer) Call(ctx context.Context, request Message) (Message, error) {
	reply := make(chan Message, 1)
	p.mu.Lock()
	p.lastID++
	request.ID = p.lastID
	p.waiting[request.ID] = reply
	p.mu.Unlock()
	defer p.take(request.ID)

	if err := p.link.Send(ctx, request); err != nil {
		return Message{}, err
	}
	select {
	case m := <-reply:
		if m.Error != nil {
			return Message{}, m.Error
		}
		return m, nil
	case <-p.done:
		return Message{}, ErrClosed
	case <-ctx.Done():
		if request.ToolCall != nil {
			// The send cannot block for ever: it fails when the link closes.
			go func() { _ = p.link.Send(context.WithoutCancel(ctx), Message{Cancel: &Cancel{Request: request.ID}}) }()
		}
		return Message{}, ctx.Err()
	}
}

func (p *Peer) take(id uint64) chan Message {
	p.mu.Lock()
	defer p.mu.Unlock()
	reply := p.waiting[id]
	delete(p.waiting, id)
	return reply
}
