package control

import (
	"context"
	"errors"
	"log/slog"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

// Outage reports whether err is the database's or the blob store's being away, which says nothing of the request.
func Outage(err error) bool {
	return errors.Is(err, blob.ErrUnavailable) || fault.Is(err, fault.Internal) && store.Unreachable(err)
}

// Failure is what a caller is told of err. The log gets what is withheld.
func Failure(ctx context.Context, log *slog.Logger, err error, message string, attrs ...any) *fault.Error {
	failure := fault.From(err)
	if Outage(err) {
		failure = fault.New(fault.Unavailable,
			"the database or the blob store does not answer; send the same request, with the same key, again shortly")
	} else if failure.Code == fault.Internal && store.IsDiskFull(err) {
		failure = store.ErrDiskFull
	} else if failure.Code != fault.Internal {
		return failure
	}
	Report(ctx, log, err, message, attrs...)
	return failure
}

// Report logs a failure, unless the work was no longer wanted. An outage is only a warning.
func Report(ctx context.Context, log *slog.Logger, err error, message string, attrs ...any) {
	level := slog.LevelError
	if Outage(err) {
		level = slog.LevelWarn
	}
	if err != nil && ctx.Err() == nil {
		log.Log(ctx, level, message, append(attrs, "error", err)...)
	}
}
