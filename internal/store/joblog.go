package store

import (
	"context"
	"log/slog"
	"strings"
)

// jobLog adapts the messages of River, the job queue, to Belay's log. River retries whatever it logs as an error, so those
// become warnings. Its routine messages, and errors caused by the server's own shutdown, are dropped.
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
