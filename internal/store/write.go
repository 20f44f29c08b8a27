package store

import (
	"context"
	"database/sql"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/riverqueue/river"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store/db"
)

// NoCompany is the company id to pass to Write for changes that belong to no existing company.
const NoCompany = ""

// unit is the function of one Write.
type unit = func(context.Context, *Tx) error

// Tx is the transaction of one Write.
type Tx struct {
	*db.Queries
	// Now is the timestamp for every change in the transaction.
	Now    int64
	topics []Topic
	jobs   *river.Client[*sql.Tx]
	heads  *sync.Map

	connection db.DBTX
	// withSQLTx lends the transaction to a library that needs a *sql.Tx.
	withSQLTx func(context.Context, func(*sql.Tx) error) error
	// prefetch is nil on SQLite.
	prefetch func(ctx context.Context, reads func()) error

	// lockedID is the company whose activity log is known to end at lockedHead. It is empty on SQLite.
	lockedID   string
	lockedHead ChainPosition
	// endsGroup keeps later writes out of this one's commit.
	endsGroup bool
}

func newTx(connection db.DBTX, withSQLTx func(context.Context, func(*sql.Tx) error) error) *Tx {
	return &Tx{Queries: db.New(connection), connection: connection, withSQLTx: withSQLTx}
}

// Notify signals the topic's subscribers once the transaction has committed.
func (tx *Tx) Notify(topic Topic) { tx.topics = append(tx.topics, topic) }

// DeleteCompany deletes a company. The writes that wait behind it find the company gone.
func (tx *Tx) DeleteCompany(ctx context.Context, id string) error {
	tx.endsGroup = true
	return tx.Queries.DeleteCompany(ctx, id)
}

func errNoCompany() error { return fault.New(fault.NotFound, "company not found") }

// Write runs fn in a transaction, with the company's row locked. All of it is durable when Write returns nil, and none of it
// has happened when fn fails. ctx cancels a write that is waiting for its turn, but not one that has begun.
//
// fn can block every other write, so it must do no network, process or blob I/O. It must query only through tx, with the
// context that it is given. On PostgreSQL, the error of a query that has no result may come from a later query, or from Write.
func (s *Store) Write(ctx context.Context, companyID string, fn func(context.Context, *Tx) error) error {
	return s.transact(ctx, fn, func(fn unit) error { return s.engine.write(ctx, companyID, fn) }, CompanyTopic(companyID))
}

// transact has the engine run fn, and signals the topics and those of fn once that has committed.
func (s *Store) transact(ctx context.Context, fn unit, run func(unit) error, topics ...Topic) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := run(func(ctx context.Context, tx *Tx) (err error) {
		// Recover, because this goroutine also runs other callers' writes.
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic in a unit of work: %v\n%s", cause, debug.Stack())
			}
		}()
		tx.Now, tx.jobs, tx.heads = Now(), s.jobs, &s.heads
		err = fn(ctx, tx)
		topics = append(tx.topics, topics...)
		return err
	})
	return s.afterWrite(err, topics)
}

// afterWrite signals the topics if err is nil, and otherwise returns the error for the caller.
func (s *Store) afterWrite(err error, topics []Topic) error {
	if IsDiskFull(err) {
		s.NoteDiskFull(err)
		return ErrDiskFull
	}
	if err != nil || len(topics) == 0 {
		return err
	}
	s.signals.send(topics)
	if s.relay != nil {
		s.relay.add(topics)
	}
	return nil
}
