package codex

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
)

// errorInfo is Codex's category for an error. In JSON it is a name, or an object whose only key is the name.
type errorInfo struct {
	name       string
	httpStatus int
}

// UnmarshalJSON leaves e empty if the JSON has any other shape, so that the surrounding error is still decoded.
func (e *errorInfo) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &e.name) == nil {
		return nil
	}
	var classes map[string]struct {
		HTTPStatus int `json:"httpStatusCode"`
	}
	_ = json.Unmarshal(data, &classes)
	for name, class := range classes {
		e.name, e.httpStatus = name, class.HTTPStatus
	}
	return nil
}

func (e *turnError) text() string {
	if e.Details == "" {
		return e.Message
	}
	return e.Message + ": " + e.Details
}

// isAuthError reports whether the vendor rejected the credential. It also checks the text, since Codex does not
// categorize every 401.
func (e *turnError) isAuthError() bool {
	return e.Info.name == "unauthorized" || e.Info.httpStatus == http.StatusUnauthorized || strings.Contains(e.text(), "unexpected status 401")
}

// eventText returns the text for an error event. For an authentication error it omits the vendor's message, which may
// quote part of the key.
func (e *turnError) eventText(home codexHome) string {
	if e.isAuthError() {
		return home.Refused(Program(), http.StatusUnauthorized).Error()
	}
	return e.text()
}

// explain turns the error that ended a turn into the run's reason.
func (e *turnError) explain(home codexHome, resetAt time.Time) error {
	message := proc.OneLine(e.text())
	switch name, status := e.Info.name, e.Info.httpStatus; {
	// The second phrase is Codex's own for insufficient_quota.
	case provider.LacksCredit(status, message), provider.Mentions(message, "quota exceeded. check your plan"):
		return provider.NoCredit(message)
	case name == "serverOverloaded", provider.IsOverload(status, message), provider.Mentions(message, "status 503", "status 529"):
		return provider.Overloaded(message)
	case name == "usageLimitExceeded", name == "rateLimitExceeded", status == http.StatusTooManyRequests:
		return provider.OutOfQuota(message, resetAt)
	case e.isAuthError():
		return home.Refused(Program(), http.StatusUnauthorized)
	case name == "contextWindowExceeded":
		return provider.ErrTooLong
	default:
		return errors.New("the model's turn failed: " + message)
	}
}
