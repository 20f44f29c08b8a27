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

// maxGroup bounds how long the first unit of a group waits for the others.
const maxGroup = 64

var errClosed = errors.New("the database is closed")

// groupCommitter lets the units that are waiting share one commit, and so one fsync.
// Each has a savepoint of its own, and none is answered before the commit.
type groupCommitter struct {
	writer *sql.DB
	// conn holds the present group's transaction.
	conn  *sql.Conn
	units chan *unit
	quit  chan struct{}
	stop  func()
}

type unit struct {
	ctx  context.Context
	fn   func(context.Context, *sql.Tx) error
	err  error
	done chan struct{}
}

func startGroupCommitter(writer *sql.DB) *groupCommitter {
	g := &groupCommitter{writer: writer, units: make(chan *unit), quit: make(chan struct{})}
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
	// Interrupting a statement can roll back the whole group, so a unit that began is not cancelled.
	u := &unit{ctx: context.WithoutCancel(ctx), fn: fn, done: make(chan struct{})}
	select {
	case g.units <- u:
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
		case first := <-g.units:
			group, err := g.commit(first)
			for _, u := range group {
				if err != nil {
					// Even a unit's own refusal may rest on changes that are now gone.
					u.err = errors.Join(err, withoutCode(u.err))
				}
				close(u.done)
			}
		case <-g.quit:
			return
		}
	}
}

// commit runs first and then whatever is waiting. An error means that no unit took effect.
func (g *groupCommitter) commit(first *unit) ([]*unit, error) {
	group := []*unit{first}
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
			if next := g.waiting(); next != nil {
				group = append(group, next)
			}
		}
	}
	if err := tx.Commit(); err != nil {
		return group, fmt.Errorf("commit: %w", err)
	}
	return group, nil
}

// waiting lets the goroutines that are ready run first, since a commit costs more than several units.
func (g *groupCommitter) waiting() *unit {
	for range 2 {
		select {
		case next := <-g.units:
			return next
		default:
			runtime.Gosched()
		}
	}
	return nil
}

func runInSavepoint(tx *sql.Tx, u *unit) error {
	if _, err := tx.ExecContext(u.ctx, keptPrefix+"BeginUnit\nSAVEPOINT unit"); err != nil {
		return err
	}
	if u.err = u.fn(u.ctx, tx); u.err != nil {
		if _, err := tx.ExecContext(u.ctx, keptPrefix+"UndoUnit\nROLLBACK TO unit"); err != nil {
			// SQLite has rolled back the whole group, and the unit's error says why.
			if cause, found := errors.AsType[*sqlite.Error](u.err); found {
				return cause
			}
			return err
		}
	}
	_, err := tx.ExecContext(u.ctx, keptPrefix+"EndUnit\nRELEASE unit")
	return err
}

// withoutCode keeps an error's text for the log and drops its meaning for callers.
func withoutCode(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(err.Error())
}
