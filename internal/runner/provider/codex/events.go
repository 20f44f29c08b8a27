package codex

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/belay/belay/internal/runner/provider/stdio"
)

// handle takes each request and notification. Methods that it does not know are passed over.
func (s *session) handle(message stdio.Message) {
	// Deltas come under item/ too. Retries do not, so a dead endpoint counts as silence.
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
		s.itemCompleted(decode[itemParams](message).Item)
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

// decode reads what it can: a field that a newer Codex gave another type is left empty,
// and the rest of the message still counts.
func decode[T any](message stdio.Message) (params T) {
	_ = json.Unmarshal(message.Params, &params)
	return params
}

func (s *session) turnCompleted(params turnParams) {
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
