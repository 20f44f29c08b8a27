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

// errorInfo is Codex's class for an error: a name, or an object whose one key is the name.
type errorInfo struct {
	name       string
	httpStatus int
}

// UnmarshalJSON leaves a class of some other shape empty, rather than lose the error it describes.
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

// refusesSignIn also goes by the text, since Codex does not class every 401.
func (e *turnError) refusesSignIn() bool {
	return e.Info.name == "unauthorized" || e.Info.httpStatus == http.StatusUnauthorized || strings.Contains(e.text(), "unexpected status 401")
}

// eventText leaves out the vendor's words about a sign-in, which may quote a part of the key.
func (e *turnError) eventText(home codexHome) string {
	if e.refusesSignIn() {
		return home.Refused(Program(), http.StatusUnauthorized).Error()
	}
	return e.text()
}

// explain turns the error that ended a turn into the run's reason.
func (e *turnError) explain(home codexHome, resetAt time.Time) error {
	said := proc.OneLine(e.text())
	switch name, status := e.Info.name, e.Info.httpStatus; {
	case name == "usageLimitExceeded", name == "rateLimitExceeded", status == http.StatusTooManyRequests:
		return provider.OutOfQuota(said, resetAt)
	case e.refusesSignIn():
		return home.Refused(Program(), http.StatusUnauthorized)
	case name == "contextWindowExceeded":
		return provider.ErrTooLong
	default:
		return errors.New("the model's turn failed: " + said)
	}
}
