package transport

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func elsewhere(t *testing.T) string {
	return serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request went to another host") }).URL
}

func TestTheSDKsServerIsSpokenToInEachRevision(t *testing.T) {
	for name, options := range map[string]mcp.StreamableHTTPOptions{"2025-11-25": {}, "2026-07-28": {Stateless: true}} {
		t.Run(name, func(t *testing.T) {
			server, cancelled := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil), make(chan struct{})
			tool := func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) { //nolint:unparam // the SDK's signature
				if token := call.Params.GetProgressToken(); token != nil {
					_ = call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: 1})
					_ = call.Session.Log(ctx,
						&mcp.LoggingMessageParams{Level: "info", Data: "a"}) //nolint:staticcheck // logging is deprecated, but servers still use it
				}
				if call.Params.Name == "hold" {
					<-ctx.Done()
					close(cancelled)
				}
				header := call.Extra.Header
				return &mcp.CallToolResult{
					Content: []mcp.Content{&mcp.TextContent{Text: header.Get("X-Key") + " " + header.Get("Mcp-Protocol-Version")}},
				}, nil
			}
			add := func(name string) {
				server.AddTool(&mcp.Tool{
					Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{"at":{"type":"string","x-mcp-header":"At"}}}`),
				}, tool)
			}
			add("who")
			add("hold")
			options.PropagateRequestCancellation = true
			handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options)
			l := newLine(t, connector.Route{Transport: connector.MCPRemote, URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/mcp/" {
					http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
					return
				}
				handler.ServeHTTP(w, r)
			}).URL})
			for _, key := range []string{"old", "new"} {
				l.route.Headers = map[string]string{"X-Key": key}
				l.equal(l.say("who", `{"at":"Zürich"}`), key+" "+name)
			}
			var heard []string
			l.text(l.Call(t.Context(), l.route, connector.Call{Tool: "who", Notify: func(method string, _ json.RawMessage) {
				heard = append(heard, method)
			}}))
			l.equal(heard, []string{noteProgress, noteLog})

			ctx, cancel := context.WithCancel(t.Context())
			l.fails(fault.ConnectionUnavailable, maybeSent, "cancelled")(l.Call(ctx, l.route, connector.Call{
				Tool: "hold", Notify: func(string, json.RawMessage) { cancel() },
			}))
			<-cancelled

			// There is no signal that the notification stream is open, so the change is repeated until the client has seen it.
			for len(l.catalog().Tools) == 2 {
				add("later")
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
}

// oldServer speaks the 2025-03-26 revision of MCP. The call function handles its tool calls and resumed streams.
func oldServer(t *testing.T, call func(w http.ResponseWriter, r *http.Request, id string)) (l line, calls, sessions *atomic.Int32) {
	calls, sessions = new(atomic.Int32), new(atomic.Int32)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var m message
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &m)
		switch {
		case m.Method == "initialize":
			w.Header().Set(sessionHeader, fmt.Sprint(sessions.Add(1)))
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-03-26","capabilities":{"tools":{}}}}`, m.ID)
		case r.Header.Get(sessionHeader) == "":
			w.WriteHeader(http.StatusBadRequest)
		case m.Method == "tools/list":
			fmt.Fprintf(w, `[{"jsonrpc":"2.0","id":%s,"result":{"tools":[]}}]`, m.ID)
		case m.Method == methodCall:
			calls.Add(1)
			call(w, r, string(m.ID))
		case r.Method == http.MethodGet:
			call(w, r, r.Header.Get("Last-Event-ID"))
		}
	})
	return newLine(t, connector.Route{
		Transport: connector.MCPRemote, URL: server.URL + "?key=hush", Headers: map[string]string{"Idempotency-Key": "k"},
	}), calls, sessions
}

func TestARemoteCallIsSentOnceWhateverHappens(t *testing.T) {
	other := elsewhere(t)
	status := func(code int, location string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", location)
			w.WriteHeader(code)
		}
	}
	events := func(text []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = w.Write(text)
		}
	}
	for mention, c := range map[string]struct {
		answer http.HandlerFunc
		code   fault.Code
		fate   fate
	}{
		"broke before":  {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, fault.ConnectionUnavailable, maybeSent},
		"not answer in": {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }, fault.ConnectionProtocol, maybeSent},
		"ended before":  {events([]byte(": hi\n\n")), fault.ConnectionUnavailable, maybeSent},
		"32 MiB":        {events(bytes.Repeat([]byte("data: "+strings.Repeat("x", 1<<20)+"\n"), 33)), fault.ConnectionProtocol, maybeSent},
		"401":           {status(401, ""), fault.CredentialRejected, neverSent},
		"429":           {status(429, ""), fault.ConnectionUnavailable, neverSent},
		"502":           {status(502, ""), fault.ConnectionUnavailable, maybeSent},
		"forgotten":     {status(404, ""), fault.ConnectionUnavailable, neverSent},
		"not followed":  {status(307, other), fault.ConnectionProtocol, neverSent},
		"the final URL": {status(307, "/again"), fault.ConnectionProtocol, neverSent},
	} {
		l, calls, sessions := oldServer(t, func(w http.ResponseWriter, r *http.Request, _ string) { c.answer(w, r) })
		result, err := l.try("buy", "")
		l.fails(c.code, c.fate, mention)(result, err)
		l.catalog()
		l.equal([]any{
			mention, calls.Load(), sessions.Load() == 2, strings.Contains(fmt.Sprint(err), "hush"),
		}, []any{mention, 1, mention == "forgotten", false})
	}
}

func TestABrokenStreamIsResumedWithoutRepeatingTheCall(t *testing.T) {
	l, calls, _ := oldServer(t, func(w http.ResponseWriter, r *http.Request, id string) {
		w.Header().Set("Content-Type", "text/event-stream")
		if r.Method == http.MethodPost {
			fmt.Fprintf(w, "id: %s\r\nretry: 1\r\ndata:\r\n\r\n", id)
		} else {
			fmt.Fprintf(w, "data: {\"jsonrpc\":\"2.0\",\"id\":%s,\ndata: \"result\":{\"content\":[{\"text\":\"late\"}]}}\n\n", id)
		}
	})
	l.equal([]any{l.say("buy", ""), calls.Load()}, "[late 1]")
}

func TestAHandshakeStaysOnItsHost(t *testing.T) {
	server := serve(t, http.RedirectHandler(elsewhere(t), http.StatusTemporaryRedirect).ServeHTTP)
	l := newLine(t, connector.Route{Transport: connector.MCPRemote, URL: server.URL})
	l.fails(fault.ConnectionProtocol, neverSent, "not followed")(l.try("buy", ""))
}
