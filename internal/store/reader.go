package store

import (
	"context"
	"database/sql"

	"github.com/belay/belay/internal/store/db"
)

type readingKey struct{}

// Reading returns a context with which the Store's embedded queries read inside the transaction. So a service's ordinary Get
// can be called from a write, and sees what that write sees.
func (tx *Tx) Reading(ctx context.Context) context.Context {
	return context.WithValue(ctx, readingKey{}, tx.connection)
}

// IsReading reports whether ctx came from Tx.Reading. Its holder must not start a write, which would wait for itself.
func IsReading(ctx context.Context) bool { return ctx.Value(readingKey{}) != nil }

// reader runs a query on the pool, or in the transaction that its context names.
type reader struct{ db.DBTX }

func (r reader) connection(ctx context.Context) db.DBTX {
	if connection, inside := ctx.Value(readingKey{}).(db.DBTX); inside {
		return connection
	}
	return r.DBTX
}

func (r reader) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return r.connection(ctx).QueryContext(ctx, query, args...)
}

func (r reader) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return r.connection(ctx).QueryRowContext(ctx, query, args...)
}
