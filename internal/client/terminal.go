package client

import (
	"context"
	"net/http"

	"github.com/coder/websocket"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

// AttachTerminal connects to a run that waits for a terminal. The caller sends wire.TerminalFrame as JSON, and receives
// the program's output as binary messages.
func (c *Client) AttachTerminal(ctx context.Context, runID string) (*websocket.Conn, error) {
	//nolint:bodyclose // the library closes it
	conn, response, err := websocket.Dial(ctx, c.url+route.AttachTerminal.At(runID).URL(), &websocket.DialOptions{
		HTTPClient: c.http, HTTPHeader: http.Header{"Authorization": {"Bearer " + c.token}},
	})
	if err == nil {
		conn.SetReadLimit(-1)
		return conn, nil
	}
	if response != nil && response.Body != nil {
		if refusal, err := decode[fault.Error](response); err == nil && refusal.Code != "" {
			return nil, &refusal
		}
	}
	return nil, fault.New(fault.Unavailable, "cannot connect the terminal to %s: %w; a proxy in between must pass WebSockets on", c.url, err)
}
