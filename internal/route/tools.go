package route

import (
	"encoding/json"

	"github.com/belay/belay/internal/manifest"
)

// A run's tool endpoint, which its runner serves. These are not part of the server's API.
var (
	ListTools = Get[[]manifest.ToolDefinition]("/tools")
	CallTool  = Post[ToolCall, json.RawMessage]("/tools/{name}")
)

// ToolCall is the body of CallTool.
type ToolCall struct {
	CallID    string          `json:"callId,omitempty"`
	Arguments json.RawMessage `json:"arguments"`
}
