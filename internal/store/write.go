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

// NoCompany is given to Write for changes that belong to no existing company.
const NoCompany = ""

// Tx is one unit of work.
type Tx struct {
	*db.Queries
	// Now is the time of every change in the unit.
	Now    int64
	topics []Topic
	sql    *sql.Tx
	jobs   *river.Client[*sql.Tx]
	heads  *sync.Map
}

// Notify signals the topic's subscribers if the unit commits.
func (tx *Tx) Notify(topic Topic) { tx.topics = append(tx.topics, topic) }

// Write runs fn as one unit of work, with the company's row locked: all of it is durable when
// Write returns nil, and none of it happened when fn fails.
//
// fn may hold up every other write, so it must do no network, process or blob I/O, and must
// query only through tx, with the context that it is given.
func (s *Store) Write(ctx context.Context, companyID string, fn func(context.Context, *Tx) error) error {
	var tx *Tx
	err := s.engine.transact(ctx, func(ctx context.Context, sqlTx *sql.Tx) (err error) {
		// On SQLite this goroutine carries other callers' units too.
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic in a unit of work: %v\n%s", cause, debug.Stack())
			}
		}()
		tx = &Tx{Queries: s.engine.queries(sqlTx), sql: sqlTx, jobs: s.jobs, heads: &s.heads}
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
	if s.signals.send(topics); s.relay != nil {
		s.relay.add(topics)
	}
	return nil
}
