package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
)

// Replace huma's errors with Belay's. Huma's have another shape, and quote the rejected values, which may be secrets.
func init() {
	huma.NewError = func(status int, message string, findings ...error) huma.StatusError {
		switch {
		case status >= http.StatusInternalServerError:
			return newStatusError(fault.From(errors.New(message)))
		case len(findings) > 0:
			return newStatusError(jsonx.Invalid(findings))
		default:
			return newStatusError(fault.New(fault.Invalid, "%s", message))
		}
	}
}

// statusError adapts a fault.Error to huma's error interface.
type statusError fault.Error

func newStatusError(err *fault.Error) *statusError { return (*statusError)(err) }

func (e *statusError) Error() string { return e.Message }

func (e *statusError) GetStatus() int { return (*fault.Error)(e).HTTPStatus() }

// replayed is the stored answer to a repeated request. It is returned as an error so that huma sends its status and body as
// they are.
type replayed struct{ *control.StoredAnswer }

func (r replayed) GetStatus() int { return r.Status }

func (r replayed) MarshalJSON() ([]byte, error) { return r.Body, nil }

func (a *API) answerFor(ctx context.Context, op *operation, err error) huma.StatusError {
	if replay, ok := errors.AsType[*control.StoredAnswer](err); ok {
		return replayed{replay}
	}
	return newStatusError(a.failure(ctx, op, err))
}

// failure returns the error that the caller may see, and logs any internal cause.
func (a *API) failure(ctx context.Context, op *operation, err error) *fault.Error {
	return control.PublicError(ctx, a.Log, err, "a request failed", "operation", op.id)
}

// WriteError answers with the API's error body.
func WriteError(w http.ResponseWriter, err *fault.Error) {
	w.Header().Set("Content-Type", "application/json")
	if err.Code == fault.Unauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(err.HTTPStatus())
	_, _ = w.Write(jsonx.Bytes(err)) // fails only if the client has gone
}
