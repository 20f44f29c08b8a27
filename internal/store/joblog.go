package store

import (
	"context"
	"log/slog"
	"strings"
)

// jobLog fits River's messages to Belay's log. What River calls an error, such as a poll that had to
// wait behind a long write, it tries again by itself, so that is a warning. A query that the server's
// own stop cut short is nothing at all, and neither are River's routine messages.
type jobLog struct{ next slog.Handler }

func (h jobLog) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.next.Enabled(ctx, slog.LevelWarn)
}

func (h jobLog) Handle(ctx context.Context, record slog.Record) error {
	// River passes some errors as text.
	for attr := range record.Attrs {
		if strings.Contains(attr.Value.String(), context.Canceled.Error()) {
			return nil
		}
	}
	record.Level = slog.LevelWarn
	return h.next.Handle(ctx, record)
}

func (h jobLog) WithAttrs(attrs []slog.Attr) slog.Handler { return jobLog{h.next.WithAttrs(attrs)} }

func (h jobLog) WithGroup(name string) slog.Handler { return jobLog{h.next.WithGroup(name)} }
