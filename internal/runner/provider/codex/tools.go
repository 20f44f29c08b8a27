package codex

import (
	"context"
	"encoding/json"
)

// JSON-RPC's codes.
const (
	codeMethodNotFound = -32601
	codeInvalidParams  = -32602
)

// serve answers a request off the reader's goroutine, so that tool calls overlap and a slow one
// holds up no event. Every request gets an answer, or Codex would wait for ever.
func (s *session) serve(request incoming) {
	current := s.currentTurn()
	s.calls.Go(func() {
		reply := outgoing{ID: request.ID}
		var call toolCallParams
		switch {
		case request.Method != methodToolCall:
			reply.Error = &rpcError{Code: codeMethodNotFound, Message: "nobody attends this run to answer " + request.Method}
		case json.Unmarshal(request.Params, &call) != nil:
			reply.Error = &rpcError{Code: codeInvalidParams, Message: "the tool call is malformed"}
		default:
			reply.Result = s.callTool(current, call)
		}
		_ = s.conn.send(s.alive, reply) // it fails only if nobody is left to hear
	})
}

func (s *session) callTool(current *turn, call toolCallParams) toolCallResult {
	text, ok := "the turn is over, so the tool was not called", false
	if current != nil {
		ctx, cancel := context.WithCancel(current.ctx)
		defer cancel()
		defer context.AfterFunc(s.alive, cancel)()
		if len(call.Arguments) == 0 || string(call.Arguments) == "null" {
			call.Arguments = json.RawMessage("{}")
		}
		text, ok = s.run.CallTool(ctx, call.CallID, call.Tool, call.Arguments)
	}
	return toolCallResult{Success: ok, ContentItems: []textPart{{"inputText", text}}}
}
