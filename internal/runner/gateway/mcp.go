package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/jsonx"
)

// mcpEndpoint serves /mcp. It keeps no sessions, which the 2026-07-28 revision requires.
type mcpEndpoint struct {
	config Config
	sdk    http.Handler
	// mirrored names the tools that have arguments repeated in headers, which the SDK checks.
	mirrored map[string]bool
	// logLevel is what logging/setLevel last said. Without sessions it holds for the whole run.
	logLevel atomic.Value

	mu       sync.Mutex
	inFlight map[*flight]struct{}
}

func (g *Gateway) newMCP() http.Handler {
	e := &mcpEndpoint{config: g.config, mirrored: map[string]bool{}, inFlight: map[*flight]struct{}{}}
	server := mcp.NewServer(&mcp.Implementation{Name: "belay", Version: "1"},
		&mcp.ServerOptions{
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}, Logging: &mcp.LoggingCapabilities{}},
		}) //nolint:staticcheck // logging is deprecated, but servers still use it
	tools := make([]*mcp.Tool, len(g.config.Tools))
	for i, tool := range g.config.Tools {
		tools[i] = &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: objectSchema(tool.InputSchema)}
		if bytes.Contains(tool.InputSchema, []byte(`"x-mcp-header"`)) {
			e.mirrored[tool.Name] = true
			makeKnown(server, tools[i])
		}
	}
	// The SDK's own table of tools is not used for lists or calls: it panics on some valid schemas,
	// and would refuse an unknown name itself, which is the authority's to do and to record.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil {
				return e.callThroughSDK(ctx, call)
			}
			if strings.HasPrefix(method, "prompts/") || strings.HasPrefix(method, "resources/") {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this endpoint has only tools"}
			}
			if set, ok := request.GetParams().(*mcp.SetLoggingLevelParams); ok &&
				set != nil { //nolint:staticcheck // logging is deprecated, but servers still use it
				e.logLevel.Store(string(set.Level))
			}
			result, err := next(ctx, method, request)
			if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
				list.Tools = tools
			}
			return result, err
		}
	})
	e.sdk = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless:                    true,
		MaxRequestBodyBytes:          MaxBodyBytes,
		PropagateRequestCancellation: true,
	})
	return e
}

// makeKnown has the SDK check the tool's headers against its arguments, unless it cannot read the schema.
func makeKnown(server *mcp.Server, tool *mcp.Tool) {
	defer func() { _ = recover() }()
	server.AddTool(tool, nil)
}

func (e *mcpEndpoint) callThroughSDK(ctx context.Context, request *mcp.CallToolRequest) (mcp.Result, error) {
	call := callParams{Name: request.Params.Name, Arguments: request.Params.Arguments}
	if err := json.Unmarshal(jsonx.Line(request.Params.Meta), &call.Meta); err != nil {
		return nil, err
	}
	answer := e.call(ctx, call, func(method string, params json.RawMessage) {
		// Neither matters enough to fail the call.
		if progress := new(mcp.ProgressNotificationParams); method == noteProgress && json.Unmarshal(params, progress) == nil {
			_ = request.Session.NotifyProgress(ctx, progress)
		} else if entry := new(mcp.LoggingMessageParams); method == noteLog &&
			json.Unmarshal(params, entry) == nil { //nolint:staticcheck // logging is deprecated, but servers still use it
			_ = request.Session.Log(ctx, entry) //nolint:staticcheck // logging is deprecated, but servers still use it
		}
	})
	result := new(mcp.CallToolResult)
	return result, json.Unmarshal(jsonx.Line(answer), result)
}
