package store

import (
	"context"
	"database/sql"
	"sync"

	"github.com/belay/belay/internal/store/db"
)

// statements keeps a pool's queries compiled, which on SQLite is most of their cost.
// They are sqlc's, so their number is fixed.
type statements struct {
	pool *sql.DB
	// ready maps a query to its *sql.Stmt, which is nil while it is being prepared.
	ready sync.Map
}

// find returns nil for a query that is not ready. Preparing it must not be waited for,
// since the caller's transaction may hold the pool's only connection.
func (s *statements) find(query string) *sql.Stmt {
	found, known := s.ready.Load(query)
	if known {
		return found.(*sql.Stmt)
	}
	if _, known := s.ready.LoadOrStore(query, (*sql.Stmt)(nil)); !known {
		go func() {
			if statement, err := s.pool.Prepare(query); err == nil {
				s.ready.Store(query, statement)
			} else {
				s.ready.Delete(query)
			}
		}()
	}
	return nil
}

// compiled is a pool or a transaction that uses its statements where it can.
type compiled struct {
	db.DBTX
	statements *statements
}

func (c compiled) find(ctx context.Context, query string) *sql.Stmt {
	statement := c.statements.find(query)
	if tx, inTx := c.DBTX.(*sql.Tx); inTx && statement != nil {
		return tx.StmtContext(ctx, statement)
	}
	return statement
}

func (c compiled) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if statement := c.find(ctx, query); statement != nil {
		return statement.ExecContext(ctx, args...)
	}
	return c.DBTX.ExecContext(ctx, query, args...)
}

func (c compiled) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if statement := c.find(ctx, query); statement != nil {
		return statement.QueryContext(ctx, args...)
	}
	return c.DBTX.QueryContext(ctx, query, args...)
}

func (c compiled) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	// Watching a context takes two goroutines, and longer than finding one row does.
	if ctx.Err() == nil {
		ctx = context.WithoutCancel(ctx)
	}
	if statement := c.find(ctx, query); statement != nil {
		return statement.QueryRowContext(ctx, args...)
	}
	return c.DBTX.QueryRowContext(ctx, query, args...)
}
