package codex

import (
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/stdio"
)

// serve answers a request from Codex. Unsupported requests get an error, since Codex would wait for ever without a reply.
func (s *session) serve(request stdio.Message) {
	current := s.currentTurn()
	s.conn.Serve(request, func(alive context.Context) (any, *stdio.Error) {
		switch request.Method {
		case methodToolCall:
			var call toolCallParams
			if json.Unmarshal(request.Params, &call) != nil {
				return nil, &stdio.Error{Code: stdio.CodeInvalidParams, Message: "the tool call is malformed"}
			}
			return s.callTool(alive, current, call), nil
		case "item/tool/requestUserInput":
			return s.ask(alive, decode[userInputParams](request)), nil
		case "item/commandExecution/requestApproval", "item/fileChange/requestApproval":
			return approval{Decision: verdict(s.run.Sandboxed)}, nil
		case "mcpServer/elicitation/request":
			// A server's own form has nobody to fill it in.
			return approval{Action: verdict(s.run.Sandboxed && decode[elicitationParams](request).Meta.ApprovalKind != "")}, nil
		}
		return nil, stdio.Unattended(request.Method)
	})
}

// verdict is the answer to a permission prompt. Codex has applied the rules that forbid before it asks.
func verdict(allowed bool) string {
	if allowed {
		return "accept"
	}
	return "decline"
}

func (s *session) callTool(alive context.Context, current *turn, call toolCallParams) toolCallResult {
	answer := provider.ToolAnswer{Text: "the turn is over, so the tool was not called"}
	if current != nil {
		ctx, cancel := context.WithCancel(current.ctx)
		defer cancel()
		defer context.AfterFunc(alive, cancel)()
		if len(call.Arguments) == 0 || string(call.Arguments) == "null" {
			call.Arguments = json.RawMessage("{}")
		}
		answer = s.run.CallTool(ctx, call.CallID, call.Tool, call.Arguments)
	}
	result := toolCallResult{Success: answer.OK, ContentItems: []inputPart{{Type: "inputText", Text: answer.Text}}}
	for _, image := range answer.Images {
		url := "data:" + image.MediaType + ";base64," + image.Base64()
		result.ContentItems = append(result.ContentItems, inputPart{Type: "inputImage", ImageURL: url})
	}
	return result
}
