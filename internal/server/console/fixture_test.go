package console_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/testenv/servertest"
)

// shop is a remote MCP server on loopback, with one destructive tool.
type shop struct {
	*mcp.Server
	url string
	// calls gets the arguments of each call.
	calls chan string
}

func newShop(t *testing.T, description string) shop {
	s := shop{Server: mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil), calls: make(chan string, 10)}
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server {
		return s.Server
	}, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	t.Cleanup(func() {
		_ = server.Listener.Close()
		server.CloseClientConnections()
	})
	s.url = server.URL
	s.offer("deploy", description)
	return s
}

func (s shop) offer(name, description string) {
	s.AddTool(&mcp.Tool{
		Name: name, Description: description, Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true)},
		InputSchema: json.RawMessage(`{"type":"object"}`),
	},
		func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			s.calls <- string(call.Params.Arguments)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: description}}}, nil
		})
}

// connect gives an agent the shop's tools, and returns the connection's id.
func (s shop) connect(server *servertest.Server, in servertest.Company, agentID string) string {
	made := server.Post(in.Path+"/connections", M{"name": "ops", "transport": "mcp_remote", "url": s.url}).Created()
	server.Put("/api/agents/"+agentID+"/tools", []M{{"effect": "include", "connection": "ops"}}).OK()
	return made.ID()
}

func question(title, prompt string, labels ...string) M {
	var options []M
	for i, label := range labels {
		options = append(options, M{"id": string(rune('a' + i)), "label": label})
	}
	return M{"kind": "ask_user_questions", "payload": M{
		"title": title, "questions": []M{{"id": "q", "prompt": prompt, "required": true, "options": options}},
	}}
}

// person is a new user of the company, as a caller.
func person(s *servertest.Server, in servertest.Company, role string) servertest.Caller {
	user := s.Post(in.Path+"/users", M{"name": "The " + role, "role": role}).Created()
	return s.As(s.Post(in.Path+"/tokens", M{"userId": user.ID()}).Created().Text("token"))
}
