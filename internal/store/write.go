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

// Tx is the transaction of one Write.
type Tx struct {
	*db.Queries
	// Now is the timestamp for every change in the transaction.
	Now    int64
	topics []Topic
	sql    *sql.Tx
	jobs   *river.Client[*sql.Tx]
	heads  *sync.Map

	connection db.DBTX
}

// Notify signals the topic's subscribers once the transaction has committed.
func (tx *Tx) Notify(topic Topic) { tx.topics = append(tx.topics, topic) }

// Write runs fn in a transaction, with the company's row locked. All of it is durable when Write returns nil, and none of it
// has happened when fn fails.
//
// fn can block every other write, so it must do no network, process or blob I/O. It must query only through tx, with the
// context that it is given.
func (s *Store) Write(ctx context.Context, companyID string, fn func(context.Context, *Tx) error) error {
	var tx *Tx
	err := s.engine.transact(ctx, func(ctx context.Context, sqlTx *sql.Tx) (err error) {
		// Recover, because on SQLite this goroutine also runs other callers' writes.
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic in a unit of work: %v\n%s", cause, debug.Stack())
			}
		}()
		connection := s.engine.connection(sqlTx)
		tx = &Tx{Queries: db.New(connection), connection: connection, sql: sqlTx, jobs: s.jobs, heads: &s.heads}
		if companyID != NoCompany {
			locked, err := s.engine.lock(ctx, tx.Queries, companyID)
			if err != nil {
				return fmt.Errorf("lock the company: %w", err)
			}
			if locked == 0 {
				return fault.New(fault.NotFound, "company not found")
			}
		}
		tx.Now = Now()
		return fn(ctx, tx)
	})
	if IsDiskFull(err) {
		s.NoteDiskFull(err)
		return ErrDiskFull
	}
	if err != nil {
		return err
	}
	topics := append(tx.topics, CompanyTopic(companyID))
	s.signals.send(topics)
	if s.relay != nil {
		s.relay.add(topics)
	}
	return nil
}
