package codex

import (
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/runner/provider/stdio"
)

// serve answers a request from Codex. Unsupported requests get an error, since Codex would wait for ever without a reply.
func (s *session) serve(request stdio.Message) {
	current := s.currentTurn()
	s.conn.Serve(request, func(alive context.Context) (any, *stdio.Error) {
		var call toolCallParams
		switch {
		case request.Method != methodToolCall:
			return nil, stdio.Unattended(request.Method)
		case json.Unmarshal(request.Params, &call) != nil:
			return nil, &stdio.Error{Code: stdio.CodeInvalidParams, Message: "the tool call is malformed"}
		}
		return s.callTool(alive, current, call), nil
	})
}

func (s *session) callTool(alive context.Context, current *turn, call toolCallParams) toolCallResult {
	text, ok := "the turn is over, so the tool was not called", false
	if current != nil {
		ctx, cancel := context.WithCancel(current.ctx)
		defer cancel()
		defer context.AfterFunc(alive, cancel)()
		if len(call.Arguments) == 0 || string(call.Arguments) == "null" {
			call.Arguments = json.RawMessage("{}")
		}
		text, ok = s.run.CallTool(ctx, call.CallID, call.Tool, call.Arguments)
	}
	return toolCallResult{Success: ok, ContentItems: []textPart{{"inputText", text}}}
}
