package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// postgresTx is a transaction on a batchingConn. Its BEGIN travels with the first statement, and its COMMIT with the last.
type postgresTx struct {
	conn *sql.Conn
}

// beginPostgres takes a connection from a pool of batchingConns. The caller must call release.
func beginPostgres(ctx context.Context, pool *sql.DB) (postgresTx, error) {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return postgresTx{}, fmt.Errorf("begin a write: %w", err)
	}
	t := postgresTx{conn}
	if err := t.use(func(c *batchingConn) error { c.hold("BEGIN"); return nil }); err != nil {
		_ = conn.Close()
		return postgresTx{}, fmt.Errorf("begin a write: %w", err)
	}
	return t, nil
}

func (t postgresTx) use(fn func(*batchingConn) error) error {
	return t.conn.Raw(func(conn any) error { return fn(conn.(*batchingConn)) })
}

// release rolls back whatever is not committed, and returns the connection. The pool drops one that is broken.
func (t postgresTx) release() {
	_ = t.use(func(c *batchingConn) error {
		c.reset()
		if c.Conn.Conn().PgConn().TxStatus() == 'I' {
			return nil
		}
		return c.rollBack(context.Background(), "ROLLBACK")
	})
	_ = t.conn.Close()
}

func (t postgresTx) newTx() *Tx {
	tx := newTx(t.conn, func(ctx context.Context, fn func(*sql.Tx) error) error {
		direct, err := t.conn.BeginTx(context.WithoutCancel(ctx), nil)
		if err != nil {
			return err
		}
		defer func() { _ = direct.Rollback() }() // this only turns batching on again
		return fn(direct)
	})
	tx.prefetch = t.prefetch
	return tx
}

// lockCompany waits for the company's lock, and sets the first write's savepoint. It returns the end of the company's activity
// log, which nobody else can move from then on.
func (t postgresTx) lockCompany(ctx context.Context, companyID string) (head ChainPosition, found bool, err error) {
	err = t.use(func(c *batchingConn) error {
		c.hold("SELECT 1 FROM companies WHERE id = $1 FOR NO KEY UPDATE", companyID).Exec(func(tag pgconn.CommandTag) error {
			found = tag.RowsAffected() == 1
			return nil
		})
		// As a statement of its own, this sees what the lock's previous holder committed.
		c.hold("SELECT seq, hash FROM activity WHERE company_id = $1 ORDER BY seq DESC LIMIT 1", companyID).Query(func(rows pgx.Rows) error {
			if rows.Next() {
				return rows.Scan(&head.Seq, &head.Hash)
			}
			return rows.Err()
		})
		c.hold("SAVEPOINT unit")
		return c.send(ctx)
	})
	return head, found, err
}

// keepWrite sends what is left of a write, and then commits or sets the next write's savepoint.
func (t postgresTx) keepWrite(ctx context.Context, commit bool) error {
	return t.use(func(c *batchingConn) error {
		c.hold("RELEASE unit")
		if commit {
			holdCommit(c)
		} else {
			c.hold("SAVEPOINT unit")
		}
		return c.send(ctx)
	})
}

// undoWrite rolls back to the savepoint, which then serves the next write. If it fails, the transaction is lost.
func (t postgresTx) undoWrite(ctx context.Context) error {
	return t.use(func(c *batchingConn) error {
		cause := c.failed
		if err := c.rollBack(ctx, "ROLLBACK TO unit"); err != nil {
			return cmp.Or(cause, err)
		}
		return nil
	})
}

func (t postgresTx) commit(ctx context.Context) error {
	return t.use(func(c *batchingConn) error {
		holdCommit(c)
		return c.send(ctx)
	})
}

func holdCommit(c *batchingConn) {
	c.hold("COMMIT").Exec(func(tag pgconn.CommandTag) error {
		if tag.String() != "COMMIT" { // PostgreSQL answers a failed transaction's COMMIT with ROLLBACK, and no error
			return pgx.ErrTxCommitRollback
		}
		return nil
	})
}

// writeAlone runs fn in a transaction of its own. ctx can cancel only the wait for a connection, since the outcome of a
// cancelled commit is unknown.
func writeAlone(ctx context.Context, pool *sql.DB, fn unit) error {
	t, err := beginPostgres(ctx, pool)
	if err != nil {
		return err
	}
	defer t.release()
	ctx = context.WithoutCancel(ctx)
	if err := fn(ctx, t.newTx()); err != nil {
		return err
	}
	if err := t.commit(ctx); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}
