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

// refused is the error for arguments that a tool does not take.
func refused(format string, args ...any) error {
	return notSent(fault.New(fault.Invalid, format, args...))
}

// interruption turns the cause of ctx's end into a coded error.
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

// broken turns an I/O error into a coded error. If ctx has ended, it reports that instead.
func broken(ctx context.Context, what string, err error) error {
	if ctx.Err() != nil {
		return interruption(ctx)
	}
	if coded, ok := errors.AsType[*fault.Error](err); ok {
		return coded
	}
	return fault.New(fault.ConnectionUnavailable, "%s: %w", what, err)
}
