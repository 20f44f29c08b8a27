package store

import (
	"context"

	"github.com/belay/belay/internal/store/db"
)

// EventBatch is consecutive events of one run, of which there is at least one.
type EventBatch struct {
	RunnerID string
	Lease
	Events []db.InsertRunEventParams
}

// after is the number of events that the run must have so far, and last the number that it then has.
func (b EventBatch) after() int64 { return b.Events[0].Seq - 1 }
func (b EventBatch) last() int64  { return b.Events[len(b.Events)-1].Seq }

// AppendEvents durably stores events that change nothing but their run's log, without the company's lock. It stores none, and
// returns false, unless the run is running under this lease and the batch follows its last event.
//
// A Write that sets a running run's event count must therefore call LockRun before it reads the run.
func (s *Store) AppendEvents(ctx context.Context, batch EventBatch) (stored bool, err error) {
	var companyID string
	err = retryWhileBusy(ctx, func() (err error) {
		companyID, err = s.engine.appendEvents(ctx, batch)
		return err
	})
	if err == nil && companyID == "" {
		return false, nil
	}
	return err == nil, s.afterWrite(err, []Topic{RunTopic(batch.RunID), CompanyTopic(companyID)})
}

func (e *sqliteEngine) appendEvents(ctx context.Context, batch EventBatch) (companyID string, err error) {
	err = e.write(ctx, NoCompany, func(ctx context.Context, tx *Tx) (err error) {
		companyID, err = tx.CountRunEvents(ctx, db.CountRunEventsParams{
			ID: batch.RunID, RunnerID: batch.RunnerID, Fence: batch.Fence, After: batch.after(), Last: batch.last(),
		})
		if IsNoRows(err) {
			return nil
		}
		for i := 0; i < len(batch.Events) && err == nil; i++ {
			err = tx.InsertRunEvent(ctx, batch.Events[i])
		}
		return err
	})
	return companyID, err
}

func (e *postgresEngine) appendEvents(ctx context.Context, batch EventBatch) (companyID string, err error) {
	return e.events.append(ctx, batch)
}
