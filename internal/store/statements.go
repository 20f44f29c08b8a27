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
	// keptPrefix starts each of sqlc's queries, which are Belay's and River's.
	keptPrefix = "-- name: "
	// maxKept bounds them, since River writes its lists into the text.
	maxKept = 1000
)

// statementCache makes connections that keep their queries compiled, which on SQLite is most of their cost.
type statementCache struct{ driver.Connector }

// sqliteConn is what database/sql uses of the driver's connection.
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
	return &keepingConn{conn.(sqliteConn), map[string]*statement{}}, nil
}

// keepingConn needs no lock, since database/sql makes one call on a connection at a time.
type keepingConn struct {
	sqliteConn
	kept map[string]*statement
}

// statement is also the rows of its query, while those are open.
type statement struct {
	compiled driver.Stmt
	driver.Rows
}

func (s *statement) Close() error {
	rows := s.Rows
	s.Rows = nil
	return rows.Close()
}

// find returns nil for a query that is to be compiled for this one use.
func (c *keepingConn) find(ctx context.Context, query string) *statement {
	if !strings.HasPrefix(query, keptPrefix) {
		return nil
	}
	found := c.kept[query]
	if found == nil && len(c.kept) < maxKept {
		if compiled, err := c.PrepareContext(ctx, query); err == nil { // or the one use reports it
			found = &statement{compiled: compiled}
			c.kept[query] = found
		}
	}
	if found == nil || found.Rows != nil {
		return nil
	}
	return found
}

func (c *keepingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if found := c.find(ctx, query); found != nil {
		return found.compiled.(driver.StmtExecContext).ExecContext(ctx, args)
	}
	return c.sqliteConn.ExecContext(ctx, query, args)
}

func (c *keepingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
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

func (c *keepingConn) Close() (err error) {
	for _, kept := range c.kept {
		err = errors.Join(err, kept.compiled.Close())
	}
	return errors.Join(err, c.sqliteConn.Close())
}

// brief runs queries that end soon by themselves. Watching a context takes goroutines, and longer than they do.
type brief struct{ db.DBTX }

func unwatched(ctx context.Context) context.Context {
	if ctx.Err() != nil {
		return ctx
	}
	return context.Background()
}

func (b brief) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return b.DBTX.QueryContext(unwatched(ctx), query, args...)
}

func (b brief) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return b.DBTX.QueryRowContext(unwatched(ctx), query, args...)
}
