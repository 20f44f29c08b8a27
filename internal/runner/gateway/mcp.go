package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/jsonx"
)

type setLevelParams = mcp.SetLoggingLevelParams //nolint:staticcheck // logging is deprecated, but servers still use it

// mcpEndpoint serves /mcp. It is stateless, as the 2026-07-28 revision of MCP requires.
type mcpEndpoint struct {
	config Config
	// trueNames has, for each tool, the properties that its portable schema has renamed.
	trueNames map[string]map[string]string
	// logLevel is the level from the latest logging/setLevel. There are no sessions, so it applies to the whole run.
	logLevel atomic.Value
	calls    cancellations
}

func (g *Gateway) newMCP() http.Handler {
	e := &mcpEndpoint{
		config: g.config, trueNames: map[string]map[string]string{}, calls: cancellations{inFlight: map[*pendingCall]struct{}{}},
	}
	options := &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{
			Tools:   &mcp.ToolCapabilities{},
			Logging: &mcp.LoggingCapabilities{}, //nolint:staticcheck // logging is deprecated, but servers still use it
		},
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "belay", Version: "1"}, options)
	tools := make([]*mcp.Tool, len(g.config.Tools))
	for i, tool := range g.config.Tools {
		schema := objectSchema(tool.InputSchema)
		if g.config.Portable {
			schema, e.trueNames[tool.Name] = portableSchema(schema)
		}
		tools[i] = &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: schema}
		if bytes.Contains(tool.InputSchema, []byte(`"x-mcp-header"`)) {
			registerWithSDK(server, tools[i])
		}
	}
	// This middleware lists and calls the tools, bypassing the SDK's tool registry. The registry panics on some valid
	// schemas, and would reject an unknown tool name itself, whereas Belay's server must reject and record that call.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil {
				return e.serveCall(ctx, call, next)
			}
			if strings.HasPrefix(method, "prompts/") || strings.HasPrefix(method, "resources/") {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this endpoint has only tools"}
			}
			if set, ok := request.GetParams().(*setLevelParams); ok && set != nil {
				e.logLevel.Store(string(set.Level))
			}
			result, err := next(ctx, method, request)
			if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
				list.Tools = tools
			}
			return result, err
		}
	})
	return e.calls.watch(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless:                    true,
		MaxRequestBodyBytes:          MaxBodyBytes,
		PropagateRequestCancellation: true,
		StreamKeepAlive:              cmp.Or(g.config.KeepAlive, defaultKeepAlive),
	}))
}

// registerWithSDK registers a tool so that the SDK validates its headers against its arguments. If the SDK panics on
// the schema, the tool stays unregistered.
func registerWithSDK(server *mcp.Server, tool *mcp.Tool) {
	defer func() { _ = recover() }()
	server.AddTool(tool, nil)
}

func (e *mcpEndpoint) serveCall(ctx context.Context, request *mcp.CallToolRequest, sdk mcp.MethodHandler) (mcp.Result, error) {
	call := callParams{Name: request.Params.Name, Arguments: request.Params.Arguments}
	if err := json.Unmarshal(jsonx.Line(request.Params.Meta), &call.Meta); err != nil {
		return nil, err
	}
	if level, _ := e.logLevel.Load().(string); level != "" && call.Meta.Revision == "" {
		// Each request has a session of its own, which has not heard of the level.
		_, err := sdk(ctx, "logging/setLevel", &mcp.ServerRequest[*setLevelParams]{
			Session: request.Session, Params: &setLevelParams{Level: mcp.LoggingLevel(level)}, //nolint:staticcheck // as setLevelParams
		})
		if err != nil {
			return nil, err
		}
	}
	callCtx, untrack := e.calls.track(ctx)
	defer untrack()
	result := e.call(callCtx, call, func(method string, params json.RawMessage) {
		// Errors are ignored: a lost notification should not fail the call.
		progress := new(mcp.ProgressNotificationParams)
		entry := new(mcp.LoggingMessageParams) //nolint:staticcheck // logging is deprecated, but servers still use it
		if method == noteProgress && json.Unmarshal(params, progress) == nil {
			_ = request.Session.NotifyProgress(ctx, progress)
		} else if method == noteLog && json.Unmarshal(params, entry) == nil {
			_ = request.Session.Log(ctx, entry) //nolint:staticcheck // logging is deprecated, but servers still use it
		}
	})
	if call.Meta.Revision != "" {
		result.ResultType = "complete"
	}
	return &result, nil
}
