package transport

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

func TestAServerOfHTTPWithSSEIsFoundAndACallThatItDropsIsNotRepeated(t *testing.T) {
	var hangUp atomic.Pointer[context.CancelFunc]
	var drops atomic.Int32
	server := mcp.NewServer(&mcp.Implementation{Name: "old"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(r.Params.Arguments)}}}, nil
		})
	handler := mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil)
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Key") != "invented":
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodGet:
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			hangUp.Store(&cancel)
			handler.ServeHTTP(w, r.WithContext(ctx))
		case r.Header.Get("X-Drop") != "":
			drops.Add(1)
			(*hangUp.Load())()
		default:
			handler.ServeHTTP(w, r)
		}
	}).URL
	l := newLine(t, connector.Route{Transport: connector.MCPRemote, URL: address + "/sse", Headers: map[string]string{"X-Key": "invented"}})
	l.equal(l.catalog().Tools[0].Name, "echo")
	l.equal(l.say("echo", `{"a":1}`), `{"a":1}`)

	dropped := l
	dropped.route.Headers = map[string]string{"X-Key": "invented", "X-Drop": "yes"}
	l.fails(fault.ConnectionUnavailable, maybeSent, "stream ended")(dropped.try("echo", "{}"))
	l.equal(l.say("echo", `{"b":2}`), `{"b":2}`)
	l.equal(drops.Load(), 1)
}

func TestAnSSEEndpointOnAnotherHostGetsNothing(t *testing.T) {
	other := elsewhere(t)
	address := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream") // some servers answer a POST with the stream too
		fmt.Fprintf(w, ": hello\n\nevent: endpoint\ndata: %s/messages\n\n", other)
	}).URL
	l := newLine(t, connector.Route{Transport: connector.MCPRemote, URL: address})
	l.fails(fault.ConnectionProtocol, neverSent, "asks for messages at")(l.try("echo", "{}"))
}

func TestAFileThatTheSandboxDeniesComesWithItsRemedy(t *testing.T) {
	l, _ := local(t, "plain")
	result, err := l.try("denied", "{}")
	if text := string(result.Content); err != nil || !strings.Contains(text, "memory.json") || !strings.Contains(text, "--allow files.write") {
		t.Errorf("got %s, %v", text, err)
	}
}
