package gateway

import (
	"bytes"
	"context"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// callIDKeys are where Codex and Claude Code put a call's id in its _meta.
var callIDKeys = []string{"callId", "claudecode/toolUseId"}

// newMCP makes the handler of /mcp. It keeps no sessions, which the 2026-07-28 revision requires.
func (g *Gateway) newMCP() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "belay", Version: "1"},
		&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	tools := make([]*mcp.Tool, len(g.config.Tools))
	for i, tool := range g.config.Tools {
		tools[i] = &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: objectSchema(tool.InputSchema)}
	}
	// The SDK's own table of tools is left empty: it panics on some valid schemas, and would
	// refuse an unknown name itself, which is the authority's to do and to record.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil {
				return g.callOverMCP(ctx, call.Params), nil
			}
			result, err := next(ctx, method, request)
			if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
				list.Tools = tools
			}
			return result, err
		}
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless:                    true,
		MaxRequestBodyBytes:          MaxBodyBytes,
		PropagateRequestCancellation: true,
	})
}

func (g *Gateway) callOverMCP(ctx context.Context, call *mcp.CallToolParamsRaw) *mcp.CallToolResult {
	arguments := call.Arguments
	if bytes.Equal(arguments, []byte("null")) {
		arguments = nil
	}
	text, ok := g.config.CallForModel(ctx, callIDIn(call.Meta), call.Name, arguments)
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: !ok}
}

func callIDIn(meta mcp.Meta) string {
	for _, key := range callIDKeys {
		if id, _ := meta[key].(string); id != "" {
			return id
		}
	}
	return NewCallID()
}
