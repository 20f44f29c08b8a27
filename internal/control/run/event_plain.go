package run

import (
	"context"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// isPlain reports whether storing the event does nothing more than add it to its run's log.
func isPlain(event wire.Event) bool {
	return event.Prepared == nil && event.Usage == nil && event.Contact == nil && event.Result == nil && event.Kind != wire.EventSteered
}

// appendPlain stores the usual batch without the company's lock: plain events that follow the last one of a running run. For any
// other batch it stores nothing and returns false.
func (s *Service) appendPlain(ctx context.Context, runnerID string, batch wire.Events) (stored bool, err error) {
	// Other runs' batches share the statement, so it must get no text that could make it fail.
	if len(batch.Events) == 0 || stringx.Storable(batch.RunID) != batch.RunID {
		return false, nil
	}
	plain := store.EventBatch{RunnerID: runnerID, Lease: store.Lease(batch.Lease)}
	for i, event := range batch.Events {
		if !isPlain(event) || event.Seq != batch.Events[0].Seq+int64(i) {
			return false, nil
		}
		plain.Events = append(plain.Events, eventRow(batch.RunID, event))
	}
	return s.Store.AppendEvents(ctx, plain)
}
