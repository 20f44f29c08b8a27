package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"modernc.org/sqlite"
)

// maxGroup is the maximum number of writes in one commit, which limits how long the first write waits. It is also how many
// savepoints of a transaction PostgreSQL tracks in memory; more would slow every other session down.
const maxGroup = 64

var errClosed = errors.New("the database is closed")

// groupCommitter batches concurrent writes into one SQLite transaction, so that they share one fsync. Each write has its own
// savepoint, so it can fail without affecting the others. No write returns before the commit.
type groupCommitter struct {
	writer *sql.DB
	// conn is the connection of the transaction that is open now.
	conn   *sql.Conn
	writes chan *pendingWrite
	quit   chan struct{}
	stop   func()
}

type pendingWrite struct {
	ctx  context.Context
	fn   func(context.Context, *sql.Tx) error
	err  error
	done chan struct{}
}

func startGroupCommitter(writer *sql.DB) *groupCommitter {
	g := &groupCommitter{writer: writer, writes: make(chan *pendingWrite), quit: make(chan struct{})}
	var running sync.WaitGroup
	running.Go(g.run)
	g.stop = sync.OnceFunc(func() {
		close(g.quit)
		running.Wait()
	})
	return g
}

func (g *groupCommitter) transact(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Interrupting a statement can roll back the whole group, so a write that has begun is not cancelled.
	u := &pendingWrite{ctx: context.WithoutCancel(ctx), fn: fn, done: make(chan struct{})}
	select {
	case g.writes <- u:
		<-u.done
		return u.err
	case <-g.quit:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *groupCommitter) run() {
	for {
		select {
		case first := <-g.writes:
			group, err := g.commit(first)
			for _, u := range group {
				if err != nil {
					// The commit's error takes precedence even if the write had failed by itself, since that failure may
					// have been caused by other writes that are now rolled back.
					u.err = errors.Join(err, withoutCode(u.err))
				}
				close(u.done)
			}
		case <-g.quit:
			return
		}
	}
}

// commit runs first, and then any other waiting writes, in one transaction. It returns the writes that it ran. If it returns
// an error, none of them took effect.
func (g *groupCommitter) commit(first *pendingWrite) ([]*pendingWrite, error) {
	group := []*pendingWrite{first}
	conn, err := g.writer.Conn(context.Background())
	if err != nil {
		return group, fmt.Errorf("begin a write: %w", err)
	}
	g.conn = conn
	defer conn.Close()
	tx, err := conn.BeginTx(context.Background(), nil)
	if err != nil {
		return group, fmt.Errorf("begin a write: %w", err)
	}
	for i := 0; i < len(group); i++ {
		if err := runInSavepoint(tx, group[i]); err != nil {
			_ = tx.Rollback() // SQLite may have rolled back already
			return group, fmt.Errorf("write: %w", err)
		}
		if len(group) < maxGroup {
			if next := g.nextWaiting(); next != nil {
				group = append(group, next)
			}
		}
	}
	if err := tx.Commit(); err != nil {
		return group, fmt.Errorf("commit: %w", err)
	}
	return group, nil
}

// nextWaiting returns a write that is waiting, or nil. It yields to other goroutines first, since a commit costs more than
// several writes and is worth sharing.
func (g *groupCommitter) nextWaiting() *pendingWrite {
	for range 2 {
		select {
		case next := <-g.writes:
			return next
		default:
			runtime.Gosched()
		}
	}
	return nil
}

func runInSavepoint(tx *sql.Tx, u *pendingWrite) error {
	if _, err := tx.ExecContext(u.ctx, sqlcPrefix+"BeginUnit\nSAVEPOINT unit"); err != nil {
		return err
	}
	if u.err = u.fn(u.ctx, tx); u.err != nil {
		if _, err := tx.ExecContext(u.ctx, sqlcPrefix+"UndoUnit\nROLLBACK TO unit"); err != nil {
			// SQLite has rolled back the whole transaction, and the write's error says why.
			if cause, found := errors.AsType[*sqlite.Error](u.err); found {
				return cause
			}
			return err
		}
	}
	_, err := tx.ExecContext(u.ctx, sqlcPrefix+"EndUnit\nRELEASE unit")
	return err
}

// withoutCode keeps an error's text for the log, but drops its fault code so that callers do not act on it.
func withoutCode(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(err.Error())
}
