package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"
)

// cancellations lets an MCP client cancel a call with notifications/cancelled. The SDK cannot: with no sessions, it does not know
// that the notification and the call come from the same client.
type cancellations struct {
	mu       sync.Mutex
	inFlight map[*pendingCall]struct{}
}

// pendingCall is a call in progress, with the id of its request.
type pendingCall struct {
	id     string
	cancel context.CancelFunc
}

type requestIDKey struct{}

// watch passes each request on to next with its id in the context, and acts on those that cancel another.
func (c *cancellations) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		if _, err := body.ReadFrom(io.LimitReader(r.Body, MaxBodyBytes+1)); err != nil {
			refuse(w, malformed("the body was cut short"))
			return
		}
		var message struct {
			ID     json.RawMessage `json:"id"`
			Method string          `json:"method"`
			Params struct {
				RequestID json.RawMessage `json:"requestId"`
			} `json:"params"`
		}
		// The SDK answers what cannot be read.
		if json.Unmarshal(body.Bytes(), &message) == nil && message.Method == "notifications/cancelled" {
			c.cancel(string(message.Params.RequestID))
		}
		r.Body = io.NopCloser(&body)
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestIDKey{}, string(message.ID))))
	})
}

// track makes the request of ctx one that can be cancelled, until the returned function is called.
func (c *cancellations) track(ctx context.Context) (_ context.Context, untrack func()) {
	id, _ := ctx.Value(requestIDKey{}).(string)
	ctx, cancel := context.WithCancel(ctx)
	call := &pendingCall{id: id, cancel: cancel}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight[call] = struct{}{}
	return ctx, func() {
		cancel()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.inFlight, call)
	}
}

// cancel cancels the call with the given request id. If two of the run's clients are using that id, it is ambiguous,
// and nothing is cancelled.
func (c *cancellations) cancel(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var named []*pendingCall
	for call := range c.inFlight {
		if call.id == id {
			named = append(named, call)
		}
	}
	if len(named) == 1 && id != "" {
		named[0].cancel()
	}
}
