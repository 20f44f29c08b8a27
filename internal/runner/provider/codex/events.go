package codex

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/belay/belay/internal/runner/provider/stdio"
)

// handle processes a request or notification from Codex. Unknown notifications are ignored.
func (s *session) handle(message stdio.Message) {
	// Any item/ message, including streamed deltas, counts as activity. Retry notices do not, so an unreachable
	// endpoint runs into the silence limit.
	if strings.HasPrefix(message.Method, "item/") {
		s.run.Alive()
	}
	if message.ID != nil {
		s.serve(message)
		return
	}
	switch message.Method {
	case "item/started":
		s.itemStarted(decode[itemParams](message).Item)
	case "item/completed":
		params := decode[itemParams](message)
		s.itemCompleted(params.Item, s.isSubAgent(params.ThreadID))
	case "configWarning", "warning":
		s.warned(decode[warningParams](message))
	case "mcpServer/startupStatus/updated":
		s.serverChanged(decode[serverStatusParams](message))
	case "hook/completed":
		s.hookCompleted(decode[hookParams](message))
	case "turn/started":
		if threadID := decode[turnParams](message).ThreadID; s.isSubAgent(threadID) {
			s.subAgents.set(threadID, true)
		}
	case "thread/tokenUsage/updated":
		s.usageUpdated(decode[usageParams](message))
	case "account/rateLimits/updated":
		s.rateLimitsUpdated(decode[rateLimitsParams](message))
	case "error":
		failure := decode[errorParams](message).Error
		s.run.Error(failure.eventText(s.home))
	case methodTurnCompleted:
		s.turnCompleted(decode[turnParams](message))
	}
}

// decode decodes a message's params and ignores errors. If a newer Codex changes a field's type, that field is left
// empty and the others are still used.
func decode[T any](message stdio.Message) (params T) {
	_ = json.Unmarshal(message.Params, &params)
	return params
}

func (s *session) turnCompleted(params turnParams) {
	s.subAgents.set(params.ThreadID, false)
	if current := s.currentTurn(); current != nil && current.threadID == params.ThreadID {
		select {
		case current.completed <- params.Turn:
		default:
		}
	}
}

func (s *session) rateLimitsUpdated(params rateLimitsParams) {
	var resetAt time.Time
	for _, window := range []rateWindow{params.Limits.Primary, params.Limits.Secondary} {
		if at := time.Unix(window.ResetsAt, 0); window.UsedPercent >= 100 && window.ResetsAt > 0 && at.After(resetAt) {
			resetAt = at
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resetAt = resetAt
}
