package acp

import (
	"context"
	"encoding/json"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/runner/provider/stdio"
)

// handle processes a request or notification from the agent. Unknown or malformed notifications are ignored.
func (s *session) handle(message stdio.Message) {
	switch {
	case message.ID != nil:
		result, refusal := s.answer(message)
		s.conn.Serve(message, func(context.Context) (any, *stdio.Error) { return result, refusal })
	case message.Method == sdk.ClientMethodSessionUpdate:
		s.updates.Add(1)
		var notification sdk.SessionNotification
		if json.Unmarshal(message.Params, &notification) != nil {
			return
		}
		update := notification.Update
		s.events.updated(update)
		if update.UsageUpdate != nil {
			s.meter.recordCost(update.UsageUpdate.Cost)
		} else if update.ToolCall != nil || update.ToolCallUpdate != nil {
			s.meter.poll()
		}
	}
}

// answer grants every permission request while a turn is running. No person is there to ask; the agent is restricted by
// the sandbox and by the server's checks on tool calls.
func (s *session) answer(message stdio.Message) (any, *stdio.Error) {
	if message.Method != sdk.ClientMethodSessionRequestPermission {
		return nil, stdio.Unattended(message.Method)
	}
	var request sdk.RequestPermissionRequest
	if json.Unmarshal(message.Params, &request) != nil {
		return nil, &stdio.Error{Code: stdio.CodeInvalidParams, Message: "the request is malformed"}
	}
	s.meter.poll()
	for _, kind := range []sdk.PermissionOptionKind{sdk.PermissionOptionKindAllowOnce, sdk.PermissionOptionKindAllowAlways} {
		for _, option := range request.Options {
			if option.Kind == kind && s.events.permit(request.ToolCall) {
				selected := &sdk.RequestPermissionOutcomeSelected{Outcome: "selected", OptionId: option.OptionId}
				return sdk.RequestPermissionResponse{Outcome: sdk.RequestPermissionOutcome{Selected: selected}}, nil
			}
		}
	}
	cancelled := &sdk.RequestPermissionOutcomeCancelled{Outcome: "cancelled"}
	return sdk.RequestPermissionResponse{Outcome: sdk.RequestPermissionOutcome{Cancelled: cancelled}}, nil
}
