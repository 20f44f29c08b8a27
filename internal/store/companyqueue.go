package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// companyQueues makes each company's writes wait in the process, so that a company uses at most one PostgreSQL connection
// however long its lock is held elsewhere. The writes that wait share a commit, with a savepoint each.
type companyQueues struct {
	pool *sql.DB
	// open ends when the store closes.
	open       context.Context
	end        context.CancelFunc
	committing sync.WaitGroup

	mu sync.Mutex
	// waiting has an entry for each company whose drain is running. A write leaves its list only once the lock is held.
	waiting map[string][]*queuedWrite
}

type queuedWrite struct {
	ctx  context.Context
	fn   unit
	err  error
	done chan struct{}
}

func newCompanyQueues(pool *sql.DB) *companyQueues {
	q := &companyQueues{pool: pool, waiting: map[string][]*queuedWrite{}}
	q.open, q.end = context.WithCancel(context.Background())
	return q
}

// write returns once fn is committed or has failed. ctx cancels it only while it waits.
func (q *companyQueues) write(ctx context.Context, companyID string, fn unit) error {
	w := &queuedWrite{ctx: context.WithoutCancel(ctx), fn: fn, done: make(chan struct{})}
	if !q.add(companyID, w) {
		return errClosed
	}
	select {
	case <-w.done:
	case <-ctx.Done():
		if q.remove(companyID, w) {
			return ctx.Err()
		}
		<-w.done
	}
	return w.err
}

func (q *companyQueues) add(companyID string, w *queuedWrite) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.open.Err() != nil {
		return false
	}
	others, draining := q.waiting[companyID]
	q.waiting[companyID] = append(others, w)
	if !draining {
		q.committing.Go(func() { q.drain(companyID) })
	}
	return true
}

// remove reports whether w was still waiting.
func (q *companyQueues) remove(companyID string, w *queuedWrite) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.Index(q.waiting[companyID], w)
	if at >= 0 {
		q.waiting[companyID] = slices.Delete(q.waiting[companyID], at, at+1)
	}
	return at >= 0
}

// take removes and returns the company's oldest writes, at most limit of them.
func (q *companyQueues) take(companyID string, limit int) []*queuedWrite {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.waiting[companyID]
	count := min(limit, len(waiting))
	taken := slices.Clone(waiting[:count])
	clear(waiting[:count])
	q.waiting[companyID] = waiting[count:]
	return taken
}

func (q *companyQueues) length(companyID string) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting[companyID])
}

// dropIfEmpty reports whether the company's queue was empty. If so, the next write starts a new drain.
func (q *companyQueues) dropIfEmpty(companyID string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	empty := len(q.waiting[companyID]) == 0
	if empty {
		delete(q.waiting, companyID)
	}
	return empty
}

// drain commits the company's writes, a group at a time. It gives the connection back in between, so companies take turns.
func (q *companyQueues) drain(companyID string) {
	for !q.dropIfEmpty(companyID) {
		group, err := q.commit(companyID)
		for _, w := range group {
			if err != nil {
				// The write's own error may have been caused by other writes, which are now rolled back.
				w.err = errors.Join(err, withoutCode(w.err))
			}
			close(w.done)
		}
	}
}

// commit runs waiting writes in one transaction, and returns those that it took from the queue. An error is for all of them.
func (q *companyQueues) commit(companyID string) (group []*queuedWrite, err error) {
	failAll := func(err error) ([]*queuedWrite, error) {
		if q.open.Err() != nil {
			err = errClosed
		}
		return q.take(companyID, q.length(companyID)), err
	}
	t, err := beginPostgres(q.open, q.pool)
	if err != nil {
		return failAll(err)
	}
	defer t.release()
	head, found, err := t.lockCompany(q.open, companyID)
	if err != nil {
		return failAll(fmt.Errorf("lock the company: %w", err))
	}
	if !found {
		return q.take(companyID, 1), errNoCompany()
	}
	for len(group) < maxGroup {
		next := q.take(companyID, 1)
		if len(next) == 0 {
			break
		}
		w, tx := next[0], t.newTx()
		group = append(group, w)
		tx.lockedID, tx.lockedHead = companyID, head
		var last bool
		if w.err = w.fn(w.ctx, tx); w.err == nil {
			last = tx.endsGroup || len(group) == maxGroup || q.length(companyID) == 0
			w.err = t.keepWrite(w.ctx, last)
		}
		switch {
		case w.err != nil:
			if err := t.undoWrite(w.ctx); err != nil {
				return group, fmt.Errorf("write: %w", err)
			}
		case last:
			return group, nil
		default:
			head = tx.lockedHead
		}
	}
	if !slices.ContainsFunc(group, func(w *queuedWrite) bool { return w.err == nil }) {
		return group, nil
	}
	if err := t.commit(context.Background()); err != nil {
		return group, fmt.Errorf("commit: %w", err)
	}
	return group, nil
}

// stop fails the writes that wait for a lock, and waits for those that have begun.
func (q *companyQueues) stop() {
	q.mu.Lock()
	q.end()
	q.mu.Unlock()
	q.committing.Wait()
}
