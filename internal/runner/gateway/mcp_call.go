package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/jsonx"
)

const (
	noteProgress = "notifications/progress"
	noteLog      = "notifications/message"
)

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// Notify receives a call's MCP progress and log notifications, one at a time and before the call returns.
type Notify func(method string, params json.RawMessage)

// Answer is a tool's result or refusal as a model is shown it.
type Answer struct {
	// Text is the JSON envelope around the result. Blocks are further MCP content blocks, such as images, that follow it.
	Text   string
	Blocks []json.RawMessage
	OK     bool
}

type callParams struct {
	Name      string
	Arguments json.RawMessage
	Meta      struct {
		// Codex sends a call's id as CallID, and Claude Code as ToolUseID.
		CallID        any             `json:"callId"`
		ToolUseID     any             `json:"claudecode/toolUseId"`
		ProgressToken json.RawMessage `json:"progressToken"`
		Revision      string          `json:"io.modelcontextprotocol/protocolVersion"`
		LogLevel      string          `json:"io.modelcontextprotocol/logLevel"`
	}
}

// callResult stands in for the SDK's type, which would decode each block and lose what it does not know.
type callResult struct {
	mcp.ResultBase
	Content    []any  `json:"content"`
	IsError    bool   `json:"isError,omitempty"`
	ResultType string `json:"resultType,omitempty"`
}

type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (e *mcpEndpoint) call(ctx context.Context, call callParams, send Notify) callResult {
	if string(call.Arguments) == "null" {
		call.Arguments = nil
	}
	codexID, _ := call.Meta.CallID.(string)
	claudeID, _ := call.Meta.ToolUseID.(string)
	send, end := e.keepAlive(call.Meta.ProgressToken, send)
	defer end()
	arguments := withTrueNames(call.Arguments, e.trueNames[call.Name])
	answer := e.config.CallForModel(ctx, cmp.Or(codexID, claudeID, NewCallID()), call.Name, arguments, e.relay(call, send))
	result := callResult{Content: []any{textBlock{"text", answer.Text}}, IsError: !answer.OK}
	for _, block := range answer.Blocks {
		result.Content = append(result.Content, block)
	}
	return result
}

// relay returns a Notify that forwards to send only the notifications that the client asked for, or nil if it asked for none.
func (e *mcpEndpoint) relay(call callParams, send Notify) Notify {
	token, level := call.Meta.ProgressToken, call.Meta.LogLevel
	if call.Meta.Revision == "" {
		level, _ = e.logLevel.Load().(string)
	}
	wantsProgress, lowest := token != nil && string(token) != "null", slices.Index(logLevels, level)
	if !wantsProgress && lowest < 0 {
		return nil
	}
	return func(method string, params json.RawMessage) {
		var progress progressParams
		var entry struct {
			Level string `json:"level"`
		}
		switch {
		case method == noteProgress && wantsProgress && json.Unmarshal(params, &progress) == nil:
			progress.Token = token
			send(method, jsonx.Line(progress))
		case method == noteLog && lowest >= 0 && json.Unmarshal(params, &entry) == nil && slices.Index(logLevels, entry.Level) >= lowest:
			send(method, params)
		}
	}
}
