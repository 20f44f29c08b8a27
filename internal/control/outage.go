package control

import (
	"context"
	"errors"
	"log/slog"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

// IsOutage reports whether err is the database's or the blob store's being away, which says nothing of the request.
func IsOutage(err error) bool {
	return errors.Is(err, blob.ErrUnavailable) || fault.Is(err, fault.Internal) && store.IsUnreachable(err)
}

// PublicError is what a caller is told of err. The log gets what is withheld.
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

// LogFailure logs a failure, unless the work was no longer wanted. An outage is only a warning.
func LogFailure(ctx context.Context, log *slog.Logger, err error, message string, attrs ...any) {
	level := slog.LevelError
	if IsOutage(err) {
		level = slog.LevelWarn
	}
	if err != nil && ctx.Err() == nil {
		log.Log(ctx, level, message, append(attrs, "error", err)...)
	}
}
