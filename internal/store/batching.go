package store

import (
	"bytes"
	"context"
	"database/sql/driver"
	"io"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// maxHeldStatements limits how many statements are held back, and so the memory that they use.
const maxHeldStatements = 128

// batching makes PostgreSQL connections that save round trips in a transaction.
type batching struct{ driver.Connector }

func (b batching) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := b.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &batchingConn{Conn: conn.(*stdlib.Conn)}, nil
}

// batchingConn holds back each statement that has no result, which sqlc marks :exec, and sends it together with the next one
// that has. The order is kept. A held statement's error is returned by that later statement.
type batchingConn struct {
	*stdlib.Conn
	held pgx.Batch
	// failed is the first error since the last rollback. Nothing more is sent while it is set, since statements were dropped.
	failed error
	// direct turns batching off. It is for River, whose queries use types that bufferedRows does not convert.
	direct bool
	// note, if set, is told of each query in place of running it. prefetched lasts until any other statement.
	note       func(query string, args []driver.NamedValue)
	prefetched []*prefetchedQuery
}

func (c *batchingConn) hold(query string, args ...any) *pgx.QueuedQuery {
	c.prefetched = nil
	return c.held.Queue(query, args...)
}

// send runs the held statements in one round trip.
func (c *batchingConn) send(ctx context.Context) error {
	batch := c.held
	c.held = pgx.Batch{}
	if c.failed == nil && batch.Len() > 0 {
		c.failed = c.Conn.Conn().SendBatch(ctx, &batch).Close()
	}
	return c.failed
}

func (c *batchingConn) reset() { c.held, c.failed, c.prefetched = pgx.Batch{}, nil, nil }

// rollBack drops the held statements and runs a ROLLBACK. It is not prepared, which a failed transaction might refuse.
func (c *batchingConn) rollBack(ctx context.Context, statement string) error {
	c.reset()
	return c.Conn.Conn().PgConn().Exec(ctx, statement).Close()
}

func (c *batchingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if c.direct {
		return c.Conn.ExecContext(ctx, query, args)
	}
	if header, _, _ := strings.Cut(query, "\n"); strings.HasSuffix(header, " :exec") && c.held.Len() < maxHeldStatements {
		if copied, ok := copyArguments(args); ok {
			c.hold(query, copied...)
			return driver.ResultNoRows, c.failed
		}
	}
	var affected driver.RowsAffected
	c.hold(query, plainArguments(args)...).Exec(func(tag pgconn.CommandTag) error {
		affected = driver.RowsAffected(tag.RowsAffected())
		return nil
	})
	err := c.send(ctx)
	return affected, err
}

func (c *batchingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if c.direct {
		return c.Conn.QueryContext(ctx, query, args)
	}
	if c.note != nil {
		c.note(query, args)
		return nil, errPrefetching
	}
	if rows := c.takePrefetched(query, args); rows != nil {
		return rows, nil
	}
	rows := &bufferedRows{}
	c.hold(query, plainArguments(args)...).Query(rows.fill)
	if err := c.send(ctx); err != nil {
		return nil, err
	}
	return rows, nil
}

// BeginTx starts no transaction, since the connection is in one already. It turns batching off until the result is ended.
func (c *batchingConn) BeginTx(ctx context.Context, _ driver.TxOptions) (driver.Tx, error) {
	if err := c.send(ctx); err != nil {
		return nil, err
	}
	c.direct, c.prefetched = true, nil
	return directMode{c}, nil
}

// directMode turns batching on again when it ends.
type directMode struct{ conn *batchingConn }

func (d directMode) Commit() error {
	d.conn.direct = false
	return nil
}

func (d directMode) Rollback() error { return d.Commit() }

func plainArguments(named []driver.NamedValue) []any {
	args := make([]any, len(named))
	for i, arg := range named {
		args[i] = arg.Value
	}
	return args
}

// copyArguments returns values that share no memory with the caller, who may change its own before they are sent.
func copyArguments(named []driver.NamedValue) (args []any, ok bool) {
	args = make([]any, len(named))
	for i, arg := range named {
		value, err := driver.DefaultParameterConverter.ConvertValue(arg.Value)
		if err != nil {
			return nil, false
		}
		if data, isBytes := value.([]byte); isBytes {
			value = bytes.Clone(data)
		}
		args[i] = value
	}
	return args, true
}

// bufferedRows is a query's whole result, in memory.
type bufferedRows struct {
	columns []string
	left    [][]any
}

func (b *bufferedRows) fill(rows pgx.Rows) error {
	if err := rows.Err(); err != nil {
		return err // a failed query has no fields to ask for
	}
	for _, field := range rows.FieldDescriptions() {
		b.columns = append(b.columns, field.Name)
	}
	for rows.Next() {
		values, err := rows.Values()
		if err != nil {
			return err
		}
		b.left = append(b.left, values)
	}
	return rows.Err()
}

func (b *bufferedRows) Columns() []string { return b.columns }

func (b *bufferedRows) Close() error { return nil }

func (b *bufferedRows) Next(dest []driver.Value) (err error) {
	if len(b.left) == 0 {
		return io.EOF
	}
	for i, value := range b.left[0] {
		if dest[i], err = driver.DefaultParameterConverter.ConvertValue(value); err != nil {
			return err
		}
	}
	b.left = b.left[1:]
	return nil
}
