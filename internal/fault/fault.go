// Package fault defines Belay's error type, which carries a stable code. It maps each code to an HTTP status and an exit status.
package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// Error is a failure that a caller can act on. Its JSON form is the API's error body.
type Error struct {
	// Message says what failed and what to do next. It never holds a secret.
	Message string          `json:"error" doc:"What failed and what to do next"`
	Code    Code            `json:"code" doc:"A stable name for the kind of failure"`
	Details json.RawMessage `json:"details,omitempty" doc:"Facts that depend on the code"`

	cause error
}

// New makes an error with the given code. The format may wrap a cause with %w.
func New(code Code, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: cause.Error(), cause: errors.Unwrap(cause)}
}

// With returns a copy that carries details, which must marshal to a JSON object.
func (e *Error) With(details any) *Error {
	detailed := *e
	detailed.Details, _ = json.Marshal(details) // details are plain structs
	return &detailed
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// HTTPStatus is the status that the API and the tool endpoint answer with.
func (e *Error) HTTPStatus() int {
	if status, known := statuses[e.Code]; known {
		return status
	}
	return http.StatusInternalServerError
}

// From returns the *Error in err's chain. If there is none, it returns an Internal error with a generic message, since err's
// own text was not written for API callers. The caller should log err itself.
func From(err error) *Error {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	return &Error{Code: Internal, Message: "internal error; the server's log has the cause", cause: err}
}

// Is reports whether err carries the code.
func Is(err error, code Code) bool {
	return err != nil && From(err).Code == code
}

// ExitStatus is the command line's exit status for err.
func ExitStatus(err error) int {
	switch {
	case err == nil:
		return 0
	case Is(err, Usage):
		return 2
	case Is(err, Waiting):
		return 3
	default:
		return 1
	}
}
