package codex

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/runner/provider"
)

// incoming is a request (ID and Method), a notification (Method) or a reply (ID) from Codex.
// Each side numbers its own requests, so an ID alone does not tell them apart.
type incoming struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *rpcError       `json:"error"`
}

type outgoing struct {
	ID     json.RawMessage `json:"id,omitempty"`
	Method string          `json:"method,omitempty"`
	Params any             `json:"params,omitempty"`
	Result any             `json:"result,omitempty"`
	Error  *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// conn is the JSON-RPC connection to one Codex process.
type conn struct {
	// handle gets each request and notification, in order, and holds up the next until it returns.
	handle func(incoming)
	// skipped is told of output that was passed over.
	skipped func(why string)

	process provider.Process
	stdin   *io.PipeWriter
	outbox  chan []byte
	lastID  atomic.Int64
	// waiting maps the ID of a request to the channel for its reply.
	waiting sync.Map

	// ended is closed once the process tree is gone and all its output is handled.
	ended chan struct{}
	// endReason may be read once ended is closed.
	endReason error
}

// call sends a request and decodes its reply into result, unless that is nil.
func (c *conn) call(ctx context.Context, method string, params, result any) error {
	id := strconv.FormatInt(c.lastID.Add(1), 10)
	replies := make(chan incoming, 1)
	c.waiting.Store(id, replies)
	defer c.waiting.Delete(id)
	if err := c.send(ctx, outgoing{ID: json.RawMessage(id), Method: method, Params: params}); err != nil {
		return err
	}
	reply, err := receive(ctx, c, replies)
	switch {
	case err != nil:
		return err
	case reply.Error != nil:
		return fmt.Errorf("the request %s was refused by Codex: %s", method, oneLine(reply.Error.Message))
	case result == nil:
		return nil
	}
	if err := json.Unmarshal(reply.Result, result); err != nil {
		return fmt.Errorf("cannot read Codex's reply to %s (check that its version is supported): %w", method, err)
	}
	return nil
}

func (c *conn) send(ctx context.Context, message outgoing) error {
	line, err := json.Marshal(message)
	if err != nil {
		return fmt.Errorf("encode %s for Codex: %w", message.Method, err)
	}
	select {
	case c.outbox <- append(line, '\n'):
		return nil
	case <-c.ended:
		return c.endReason
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// receive waits for something that Codex's output brings. What Codex said before it died counts.
func receive[T any](ctx context.Context, c *conn, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	case <-c.ended:
	}
	select {
	case value = <-from:
		return value, nil
	default:
		return value, c.endReason
	}
}

func (c *conn) dispatch(message incoming) {
	if message.Method != "" {
		c.handle(message)
	} else if replies, ok := c.waiting.LoadAndDelete(string(message.ID)); ok {
		replies.(chan incoming) <- message
	}
}
