package transport

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

// unsent wraps an error so that it also matches connector.ErrNotSent, and keeps its message.
type unsent struct{ error }

func (u unsent) Unwrap() []error { return []error{u.error, connector.ErrNotSent} }

func notSent(err error) error {
	coded := fault.From(err)
	marked := fault.New(coded.Code, "%w", unsent{coded})
	marked.Details = coded.Details
	return marked
}

// refused returns the error for invalid tool arguments, marked as not sent.
func refused(format string, args ...any) error {
	return notSent(fault.New(fault.Invalid, format, args...))
}

// interruption converts the reason why ctx was cancelled to a *fault.Error.
func interruption(ctx context.Context) error {
	cause := context.Cause(ctx)
	if coded, ok := errors.AsType[*fault.Error](cause); ok {
		return coded
	}
	if errors.Is(cause, context.DeadlineExceeded) {
		return fault.New(fault.ConnectionTimeout, "the service did not answer in time: %w", cause)
	}
	return fault.New(fault.ConnectionUnavailable, "the call was cancelled: %w", cause)
}

// broken converts an I/O error to a *fault.Error. If ctx has been cancelled, it reports the cancellation instead.
func broken(ctx context.Context, what string, err error) error {
	if ctx.Err() != nil {
		return interruption(ctx)
	}
	if coded, ok := errors.AsType[*fault.Error](err); ok {
		return coded
	}
	return fault.New(fault.ConnectionUnavailable, "%s: %w", what, err)
}
