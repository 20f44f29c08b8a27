package stdio

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
)

// JSON-RPC's codes.
const (
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
)

// maxServing limits how many of the program's requests are handled at once. At the limit, reading its output pauses.
const maxServing = 64

// Message is a request (ID and Method), a notification (Method) or a reply (ID) from the program.
// Each side numbers its own requests, so an ID alone does not tell them apart.
type Message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *Error          `json:"error"`
}

type outgoing struct {
	Version string          `json:"jsonrpc,omitempty"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  any             `json:"params,omitempty"`
	Result  any             `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// Error is a JSON-RPC error response.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return proc.OneLine(e.Message + " " + string(e.Data)) }

// Unattended returns the error response for a request that only a person could answer.
func Unattended(method string) *Error {
	return &Error{Code: CodeMethodNotFound, Message: "nobody attends this run to answer " + method}
}

// Peer describes a program that speaks JSON-RPC.
type Peer struct {
	Name string
	// Version goes into each message's jsonrpc field, unless it is empty.
	Version string
	// Handle is called for each request and notification, in order; the next is not read until it returns. It must
	// answer every request by calling Serve.
	Handle func(Message)
	// Optional reports whether a notification of this method can be skipped if it is too long to read.
	Optional func(method string) bool
}

// RPC is a JSON-RPC connection to one process.
type RPC struct {
	*Conn
	peer   Peer
	lastID atomic.Int64
	// waiting maps the ID of a request to the channel for its reply.
	waiting sync.Map

	// alive ends when the connection closes.
	alive   context.Context
	end     context.CancelFunc
	slots   chan struct{}
	serving sync.WaitGroup
}

// NewRPC makes a connection that Start then opens.
func NewRPC(run *provider.Run, peer Peer) *RPC {
	c := &RPC{peer: peer, slots: make(chan struct{}, maxServing)}
	c.alive, c.end = context.WithCancel(context.Background())
	c.Conn = NewConn(run, Protocol{Name: peer.Name, Handle: c.dispatch, Needed: c.isNeeded})
	return c
}

// Call sends a request and decodes its reply into result, unless that is nil. A refusal wraps an *Error.
func (c *RPC) Call(ctx context.Context, method string, params, result any) error {
	id := strconv.FormatInt(c.lastID.Add(1), 10)
	replies := make(chan Message, 1)
	c.waiting.Store(id, replies)
	defer c.waiting.Delete(id)
	if err := c.Send(ctx, outgoing{Version: c.peer.Version, ID: json.RawMessage(id), Method: method, Params: params}); err != nil {
		return err
	}
	reply, err := Receive(ctx, c.Conn, replies)
	switch {
	case err != nil:
		return err
	case reply.Error != nil:
		return fmt.Errorf("the request %s was refused by %s: %w", method, c.peer.Name, reply.Error)
	case result == nil:
		return nil
	}
	if err := json.Unmarshal(reply.Result, result); err != nil {
		return fmt.Errorf("cannot read %s's reply to %s (check that its version is supported): %w", c.peer.Name, method, err)
	}
	return nil
}

// Notify sends a notification.
func (c *RPC) Notify(ctx context.Context, method string, params any) error {
	return c.Send(ctx, outgoing{Version: c.peer.Version, Method: method, Params: params})
}

// Serve answers a request in a new goroutine, so that requests run concurrently and a slow one does not delay events.
// The context passed to answer ends when the connection closes.
func (c *RPC) Serve(request Message, answer func(context.Context) (any, *Error)) {
	c.slots <- struct{}{}
	id := request.ID
	c.serving.Go(func() {
		defer func() { <-c.slots }()
		result, refusal := answer(c.alive)
		_ = c.Send(c.alive, outgoing{Version: c.peer.Version, ID: id, Result: result, Error: refusal}) // fails only if the connection is gone
	})
}

// Close returns once the process tree is gone and all its requests are done with.
func (c *RPC) Close() {
	c.end()
	c.Conn.Close()
	c.serving.Wait()
}

func (c *RPC) dispatch(line []byte) bool {
	var message Message
	if json.Unmarshal(line, &message) != nil {
		return false
	}
	if message.Method != "" {
		c.peer.Handle(message)
	} else if replies, ok := c.waiting.LoadAndDelete(string(message.ID)); ok {
		replies.(chan Message) <- message
	}
	return true
}

var notificationStart = regexp.MustCompile(`^\{(?:"jsonrpc": ?"2\.0", ?)?"method": ?"([^"]+)", ?"params":`)

func (c *RPC) isNeeded(start []byte) bool {
	if match := notificationStart.FindSubmatch(start); match != nil {
		return !c.peer.Optional(string(match[1]))
	}
	return bytes.HasPrefix(start, []byte("{"))
}
