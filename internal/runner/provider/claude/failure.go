package claude

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
)

// failureDetails is what Claude Code reports about a failure before the result message that ends the turn.
type failureDetails struct {
	class   string
	resetAt time.Time
}

// explain turns a failed result into the run's reason.
func (s *session) explain(l line) error {
	message := proc.OneLine(cmp.Or(l.Result, strings.Join(l.Errors, "; "), l.Subtype))
	switch class := s.failure.class; {
	case class == "billing_error", provider.LacksCredit(l.APIStatus, message):
		return provider.NoCredit(message)
	case class == "overloaded", provider.IsOverload(l.APIStatus, message):
		return provider.Overloaded(message)
	case l.APIStatus == http.StatusTooManyRequests, class == "rate_limit":
		return provider.OutOfQuota(message, s.failure.resetAt)
	case l.APIStatus == http.StatusUnauthorized, class == "authentication_failed":
		return s.signIn.Refused(Program(), cmp.Or(l.APIStatus, http.StatusUnauthorized))
	case strings.HasPrefix(message, "Prompt is too long"):
		return provider.ErrTooLong
	default:
		return errors.New("the model's turn failed: " + message)
	}
}
