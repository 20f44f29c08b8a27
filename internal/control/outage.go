package control

import (
	"context"
	"errors"
	"log/slog"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

// IsOutage reports whether err means that the database or the blob store is unreachable, rather than that the request is wrong.
func IsOutage(err error) bool {
	return errors.Is(err, blob.ErrUnavailable) || fault.Is(err, fault.Internal) && store.IsUnreachable(err)
}

// PublicError converts err to the error that a caller may see. It logs outages and internal errors, whose details the caller
// does not get.
func PublicError(ctx context.Context, log *slog.Logger, err error, message string, attrs ...any) *fault.Error {
	failure := fault.From(err)
	if IsOutage(err) {
		failure = fault.New(fault.Unavailable,
			"the database or the blob store does not answer; send the same request, with the same key, again shortly")
	} else if failure.Code == fault.Internal && store.IsDiskFull(err) {
		failure = store.ErrDiskFull
	} else if failure.Code != fault.Internal {
		return failure
	}
	LogFailure(ctx, log, err, message, attrs...)
	return failure
}

// LogFailure logs err, unless it is nil or ctx has ended. An outage is logged as a warning, anything else as an error.
func LogFailure(ctx context.Context, log *slog.Logger, err error, message string, attrs ...any) {
	level := slog.LevelError
	if IsOutage(err) {
		level = slog.LevelWarn
	}
	if err != nil && ctx.Err() == nil {
		log.Log(ctx, level, message, append(attrs, "error", err)...)
	}
}
