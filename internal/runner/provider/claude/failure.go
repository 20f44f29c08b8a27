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

// refusal is what Claude Code says about a failure before the result that ends the turn.
type refusal struct {
	class   string
	resetAt time.Time
}

// explain turns a failed result into the run's reason.
func (s *session) explain(l line) error {
	said := proc.OneLine(cmp.Or(l.Result, strings.Join(l.Errors, "; "), l.Subtype))
	switch class := s.refusal.class; {
	case l.APIStatus == http.StatusTooManyRequests, class == "rate_limit", class == "billing_error":
		return provider.OutOfQuota(said, s.refusal.resetAt)
	case l.APIStatus == http.StatusUnauthorized, class == "authentication_failed":
		return s.signIn.Refused(Program(), cmp.Or(l.APIStatus, http.StatusUnauthorized))
	case strings.HasPrefix(said, "Prompt is too long"):
		return provider.ErrTooLong
	default:
		return errors.New("the model's turn failed: " + said)
	}
}
