package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/jsonx"
)

const statelessRevision = "2026-07-28"

type rpcRequest struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  struct {
		callParams
		RequestID json.RawMessage `json:"requestId"`
	} `json:"params"`
}

type rpcMessage struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Result  *callResult     `json:"result,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
}

// pendingCall is a call in progress, which the client can cancel by its id with notifications/cancelled.
type pendingCall struct {
	id     string
	cancel context.CancelFunc
}

// ServeHTTP handles an ordinary, valid tool call directly, because the SDK would set up a full session for each one.
// Every other request is passed to the SDK.
func (e *mcpEndpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body bytes.Buffer
	var request rpcRequest
	if _, err := body.ReadFrom(io.LimitReader(r.Body, MaxBodyBytes+1)); err != nil {
		refuse(w, malformed("the body was cut short"))
		return
	}
	if r.Method == http.MethodPost && body.Len() <= MaxBodyBytes && json.Unmarshal(body.Bytes(), &request) == nil {
		if e.isPlainCall(r.Header, request) {
			e.serveCall(w, r, request)
			return
		} else if request.Method == "notifications/cancelled" {
			e.cancel(string(request.Params.RequestID))
		}
	}
	r.Body = io.NopCloser(&body)
	e.sdk.ServeHTTP(w, r)
}

func (e *mcpEndpoint) isPlainCall(header http.Header, request rpcRequest) bool {
	call, accept := request.Params, header.Get("Accept")
	_, notNumber := strconv.Atoi(string(request.ID))
	if request.Version != "2.0" || request.Method != "tools/call" || call.Name == "" ||
		notNumber != nil && !bytes.HasPrefix(request.ID, []byte(`"`)) || header.Get("Content-Type") != "application/json" ||
		!strings.Contains(accept, "application/json") || !strings.Contains(accept, "text/event-stream") {
		return false
	}
	switch header.Get("Mcp-Protocol-Version") {
	case "", "2025-03-26", "2025-06-18", "2025-11-25":
		return call.Meta.Revision == ""
	case statelessRevision:
		return call.Meta.Revision == statelessRevision && call.Meta.Capabilities != nil && !e.mirrored[call.Name] &&
			header.Get("Mcp-Method") == request.Method && header.Get("Mcp-Name") == call.Name
	}
	return false
}

// serveCall runs a tool call. It responds with plain JSON, unless a notification comes first; then it switches to
// server-sent events.
func (e *mcpEndpoint) serveCall(w http.ResponseWriter, r *http.Request, request rpcRequest) {
	ctx, stateless := r.Context(), request.Params.Meta.Revision == statelessRevision
	if !stateless {
		// In the older revisions of MCP, a client cancels with notifications/cancelled, and a disconnect does not
		// cancel the call.
		var untrack func()
		ctx, untrack = e.track(context.WithoutCancel(ctx), string(request.ID))
		defer untrack()
	}
	streaming := false
	event := func(m rpcMessage) {
		streaming = true
		w.Header().Set("Content-Type", "text/event-stream")
		if m.Method == "" && m.Result == nil {
			fmt.Fprint(w, ": the call goes on\n\n")
		} else {
			fmt.Fprintf(w, "event: message\ndata: %s\n", jsonx.Line(m))
		}
		_ = http.NewResponseController(w).Flush() // fails only if the caller has gone
	}
	result := e.call(ctx, request.Params.callParams, func(method string, params json.RawMessage) {
		event(rpcMessage{Version: "2.0", Method: method, Params: params})
	})
	if stateless {
		result.ResultType = "complete"
	}
	if reply := (rpcMessage{Version: "2.0", ID: request.ID, Result: &result}); streaming {
		event(reply)
	} else {
		respond(w, http.StatusOK, reply)
	}
}

// track registers a call so that cancel can find it, until the returned function is called.
func (e *mcpEndpoint) track(ctx context.Context, id string) (_ context.Context, untrack func()) {
	ctx, cancel := context.WithCancel(ctx)
	f := &pendingCall{id: id, cancel: cancel}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inFlight[f] = struct{}{}
	return ctx, func() {
		cancel()
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.inFlight, f)
	}
}

// cancel cancels the call with the given request id. If two of the run's clients are using that id, it is ambiguous,
// and nothing is cancelled.
func (e *mcpEndpoint) cancel(id string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var named []*pendingCall
	for f := range e.inFlight {
		if f.id == id {
			named = append(named, f)
		}
	}
	if len(named) == 1 {
		named[0].cancel()
	}
}
