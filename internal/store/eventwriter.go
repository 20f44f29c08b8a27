package store

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
)

// A statement takes no further batch once it has this many events or bytes.
const (
	eventsInAStatement     = 2048
	eventBytesInAStatement = 4 << 20
)

// eventWriter stores the waiting batches of all runs in one PostgreSQL statement, and so in one commit.
type eventWriter struct {
	pool    *sql.DB
	batches chan *pendingBatch
	quit    chan struct{}
	stop    func()
}

type pendingBatch struct {
	EventBatch
	// companyID is empty if the batch did not fit its run.
	companyID string
	err       error
	done      chan struct{}
}

func startEventWriter(pool *sql.DB) *eventWriter {
	w := &eventWriter{pool: pool, batches: make(chan *pendingBatch), quit: make(chan struct{})}
	var running sync.WaitGroup
	running.Go(w.run)
	w.stop = sync.OnceFunc(func() {
		close(w.quit)
		running.Wait()
	})
	return w
}

func (w *eventWriter) append(ctx context.Context, batch EventBatch) (companyID string, err error) {
	pending := &pendingBatch{EventBatch: batch, done: make(chan struct{})}
	select {
	case w.batches <- pending:
		<-pending.done
		return pending.companyID, pending.err
	case <-w.quit:
		return "", errClosed
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (w *eventWriter) run() {
	for {
		select {
		case first := <-w.batches:
			group := w.gather(first)
			err := w.store(group)
			for _, batch := range group {
				if err != nil {
					batch.err = fmt.Errorf("store events: %w", err)
				}
				close(batch.done)
			}
		case <-w.quit:
			return
		}
	}
}

// gather returns next and the batches that are waiting, by their run's id. A second batch of a run is told to try again.
func (w *eventWriter) gather(next *pendingBatch) map[string]*pendingBatch {
	group := map[string]*pendingBatch{}
	for events, size := 0, 0; ; {
		if group[next.RunID] != nil {
			next.err = errRunBusy
			close(next.done)
		} else {
			group[next.RunID] = next
			events += len(next.Events)
			for _, event := range next.Events {
				size += len(event.Text)
			}
		}
		if events >= eventsInAStatement || size >= eventBytesInAStatement {
			return group
		}
		select {
		case next = <-w.batches:
		default:
			return group
		}
	}
}

const fittingRun = `FROM runs r
        WHERE r.id = b.id AND r.runner_id = b.runner_id AND r.fence = b.fence AND r.event_count = b.after AND r.status = 'running'`

// appendEventsSQL returns a row for each batch that fits its run. It stores those whose run it can lock without waiting.
const appendEventsSQL = `WITH batches AS MATERIALIZED (
    SELECT b.id, b.last, (SELECT r.company_id ` + fittingRun + `) AS company_id,
           (SELECT TRUE ` + fittingRun + ` FOR NO KEY UPDATE SKIP LOCKED) IS NOT NULL AS locked
    FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[], $5::bigint[]) AS b (id, runner_id, fence, after, last)
), counted AS (
    UPDATE runs r SET event_count = b.last FROM batches b WHERE b.locked AND r.id = b.id
), inserted AS (
    INSERT INTO run_events (run_id, seq, kind, name, call_id, failed, data, created_at, text)
    SELECT * FROM unnest(
        $6::text[], $7::bigint[], $8::text[], $9::text[], $10::text[], $11::boolean[], $12::text[], $13::bigint[], $14::bytea[]
    ) AS e (run_id) WHERE e.run_id IN (SELECT id FROM batches WHERE locked)
)
SELECT id, company_id, locked FROM batches WHERE company_id IS NOT NULL`

func (w *eventWriter) store(group map[string]*pendingBatch) error {
	var ids, runners, runIDs, kinds, names, callIDs, data []string
	var fences, afters, lasts, seqs, times []int64
	var failed []bool
	var texts [][]byte
	for id, b := range group {
		ids, runners, fences = append(ids, id), append(runners, b.RunnerID), append(fences, b.Fence)
		afters, lasts = append(afters, b.after()), append(lasts, b.last())
		for _, e := range b.Events {
			runIDs, seqs, kinds, names = append(runIDs, id), append(seqs, e.Seq), append(kinds, e.Kind), append(names, e.Name)
			callIDs, failed, data = append(callIDs, e.CallID), append(failed, e.Failed), append(data, e.Data)
			times, texts = append(times, e.CreatedAt), append(texts, e.Text)
		}
	}
	rows, err := w.pool.QueryContext(context.Background(), appendEventsSQL,
		ids, runners, fences, afters, lasts, runIDs, seqs, kinds, names, callIDs, failed, data, times, texts)
	if err != nil {
		return err
	}
	return eachRow(rows, func() error {
		var id, companyID string
		var stored bool
		if err := rows.Scan(&id, &companyID, &stored); err != nil {
			return err
		}
		if group[id].companyID = companyID; !stored {
			group[id].err = errRunBusy
		}
		return nil
	})
}
