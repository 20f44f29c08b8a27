package codex

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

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

// explain turns the error that ended a turn into the run's reason.
func (e *turnError) explain(home codexHome, resetAt time.Time) error {
	said := oneLine(e.text())
	switch name, status := e.Info.name, e.Info.httpStatus; {
	case name == "usageLimitExceeded", name == "rateLimitExceeded", status == http.StatusTooManyRequests:
		return &provider.QuotaError{Message: "the model's vendor refuses more work for now: " + said, ResetAt: resetAt}
	case name == "unauthorized", status == http.StatusUnauthorized:
		if home.apiKey != "" {
			// The vendor's own words quote a part of the key, which masking would not catch.
			return fmt.Errorf("the model's vendor refused the API key (401): check the agent's %s", KeyVariable)
		}
		return errors.New("the model's vendor refused Codex's login (401): run `codex login` on the runner's machine")
	case name == "contextWindowExceeded":
		return errors.New("the task outgrew the model's context window: split it, or shorten the agent's instructions")
	default:
		return errors.New("the model's turn failed: " + said)
	}
}
