package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/belay/belay/internal/jsonx"
)

// ErrClosed is returned once either end has closed a link.
var ErrClosed = errors.New("the runner link is closed")

// Link carries messages in order. Send is safe for concurrent use, but only one goroutine may call Receive.
type Link interface {
	Send(ctx context.Context, m Message) error
	Receive(ctx context.Context) (Message, error)
	Close() error
}

func encode(m Message) ([]byte, error) {
	var frame bytes.Buffer
	if err := jsonx.NewEncoder(&frame).Encode(m); err != nil {
		return nil, fmt.Errorf("encode a link message: %w", err)
	}
	return frame.Bytes(), nil
}

// Pipe returns the two ends of an in-memory link. It carries JSON, as a socket would,
// so the two sides share no memory and can use nothing that a socket could not carry.
func Pipe() (Link, Link) {
	there, back, closed := make(chan []byte), make(chan []byte), make(chan struct{})
	closeOnce := sync.OnceFunc(func() { close(closed) })
	return &pipeEnd{out: there, in: back, closed: closed, close: closeOnce},
		&pipeEnd{out: back, in: there, closed: closed, close: closeOnce}
}

type pipeEnd struct {
	out    chan<- []byte
	in     <-chan []byte
	closed <-chan struct{}
	close  func()
}

func (p *pipeEnd) Send(ctx context.Context, m Message) error {
	frame, err := encode(m)
	if err != nil {
		return err
	}
	select {
	case p.out <- frame:
		return nil
	case <-p.closed:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pipeEnd) Receive(ctx context.Context) (Message, error) {
	var m Message
	select {
	case frame := <-p.in:
		err := json.Unmarshal(frame, &m)
		return m, err
	case <-p.closed:
		return m, ErrClosed
	case <-ctx.Done():
		return m, ctx.Err()
	}
}

func (p *pipeEnd) Close() error {
	p.close()
	return nil
}
