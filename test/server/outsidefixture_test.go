package server_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/testenv/servertest"
)

// draftConnection is one that is never called, since it is a draft.
func draftConnection(name string) M {
	return M{"name": name, "transport": "mcp_remote", "url": "https://mcp.invalid/", "status": "draft"}
}

// service is a remote MCP server on loopback. Each tool answers with the credential and the arguments that it got.
type service struct {
	*httptest.Server
	mcp *mcp.Server

	mu    sync.Mutex
	calls []string
	// during, if set, runs while a call is in the service, and may give its result.
	during func(tool string) *mcp.CallToolResult
	// accepts, if set, says which credentials are good.
	accepts func(authorization string) bool
	broken  bool
}

func (c fixture) service() *service {
	s := &service{mcp: mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server {
		return s.mcp
	}, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		accepts, broken := s.accepts, s.broken
		s.mu.Unlock()
		if broken {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		if accepts != nil && !accepts(r.Header.Get("Authorization")) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	c.t.Cleanup(func() { hangUp(s.Server) })
	s.offer("look", "Looks at the stock.", &mcp.ToolAnnotations{ReadOnlyHint: true})
	s.offer("buy", "Buys rope.", notDestructive)
	s.offer("burn", "Burns the stock.", &mcp.ToolAnnotations{DestructiveHint: new(true)})
	return s
}

var notDestructive = &mcp.ToolAnnotations{DestructiveHint: new(false)}

// hangUp closes a server even if Belay still has a notification stream open to it.
func hangUp(server *httptest.Server) {
	_ = server.Listener.Close()
	server.CloseClientConnections()
}

func (s *service) offer(name, description string, hints *mcp.ToolAnnotations) {
	s.mcp.AddTool(&mcp.Tool{Name: name, Description: description, Annotations: hints, InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			seen := name + " " + string(call.Params.Arguments) + " " + call.Extra.Header.Get("Authorization")
			s.mu.Lock()
			s.calls = append(s.calls, seen)
			during := s.during
			s.mu.Unlock()
			if during != nil {
				if result := during(name); result != nil {
					return result, nil
				}
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: seen}}}, nil
		})
}

func (s *service) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (c fixture) saw(s *service, calls ...string) {
	c.t.Helper()
	s.set(func() {
		if !slices.Equal(s.calls, calls) {
			c.t.Errorf("the service saw %q, want %q", s.calls, calls)
		}
	})
}

// connect makes a connection, adds all of it to Ada's grants, and returns its path.
func (c fixture) connect(name string, s *service, fields M) (path string, made servertest.JSON) {
	c.t.Helper()
	draft := M{"name": name, "transport": "mcp_remote", "url": s.URL}
	for key, value := range fields {
		draft[key] = value
	}
	made = c.Post(c.acme.Path+"/connections", draft).Created().JSON
	grants := "/api/agents/" + c.ada.ID + "/tools"
	c.Put(grants, append(c.Get(grants).OK().Value.([]any), M{"effect": "include", "connection": name})).OK()
	return "/api/connections/" + made.ID(), made
}

func (c fixture) toolsOf(p *servertest.Puppet) servertest.JSON {
	c.t.Helper()
	return c.Get("/api/runs/" + p.RunID + "/context").OK().At("tools")
}

func (c fixture) offered(p *servertest.Puppet, prefix string, want ...string) {
	c.t.Helper()
	var names []string
	for _, tool := range p.Tools.Get("/tools").OK().Items() {
		if name := tool.Text("name"); strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	if !slices.Equal(names, want) {
		c.t.Errorf("the run has %q, want %q", names, want)
	}
}
