package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"

	"github.com/belay/belay/internal/store/db"
)

const (
	// sqlcPrefix starts each query that sqlc generated, for Belay or for River. Only those are cached.
	sqlcPrefix = "-- name: "
	// maxCached is the maximum number of statements cached for one connection. A limit is needed because River inlines lists
	// of ids, and so produces unlimited variants of a query.
	maxCached = 1000
)

// statementCache makes connections that cache their prepared statements. On SQLite, preparing is most of a query's cost.
type statementCache struct{ driver.Connector }

// sqliteConn lists the methods of the SQLite driver's connection that database/sql uses.
type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

func (k statementCache) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := k.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &cachingConn{conn.(sqliteConn), map[string]*statement{}}, nil
}

// cachingConn is a connection with its prepared statements. It needs no lock, since database/sql makes one call on it at a time.
type cachingConn struct {
	sqliteConn
	cached map[string]*statement
}

// statement is a cached prepared statement. Rows is set while a query's result is still open, and the statement cannot be
// reused until then.
type statement struct {
	compiled driver.Stmt
	driver.Rows
}

func (s *statement) Close() error {
	rows := s.Rows
	s.Rows = nil
	return rows.Close()
}

// find returns the cached statement for a query, or nil if the query should run uncached.
func (c *cachingConn) find(ctx context.Context, query string) *statement {
	if !strings.HasPrefix(query, sqlcPrefix) {
		return nil
	}
	found := c.cached[query]
	if found == nil && len(c.cached) < maxCached {
		if compiled, err := c.PrepareContext(ctx, query); err == nil { // otherwise the uncached run reports the error
			found = &statement{compiled: compiled}
			c.cached[query] = found
		}
	}
	if found == nil || found.Rows != nil {
		return nil
	}
	return found
}

func (c *cachingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if found := c.find(ctx, query); found != nil {
		return found.compiled.(driver.StmtExecContext).ExecContext(ctx, args)
	}
	return c.sqliteConn.ExecContext(ctx, query, args)
}

func (c *cachingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	found := c.find(ctx, query)
	if found == nil {
		return c.sqliteConn.QueryContext(ctx, query, args)
	}
	rows, err := found.compiled.(driver.StmtQueryContext).QueryContext(ctx, args)
	if err != nil {
		return nil, err
	}
	found.Rows = rows
	return found, nil
}

func (c *cachingConn) Close() (err error) {
	for _, kept := range c.cached {
		err = errors.Join(err, kept.compiled.Close())
	}
	return errors.Join(err, c.sqliteConn.Close())
}

// uncancellable runs queries without support for context cancellation. For short queries, watching the context would cost
// more than the query itself.
type uncancellable struct{ db.DBTX }

func unwatched(ctx context.Context) context.Context {
	if ctx.Err() != nil {
		return ctx
	}
	return context.Background()
}

func (b uncancellable) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return b.DBTX.QueryContext(unwatched(ctx), query, args...)
}

func (b uncancellable) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return b.DBTX.QueryRowContext(unwatched(ctx), query, args...)
}
