package runner

import (
	"errors"
	"net/http"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 2 * time.Second
)

// report sends the outbox's events until the last is acknowledged or the hub will take no more.
// One batch is in flight at a time, so batches grow exactly when the hub is slow.
func (r *run) report(outbox *outbox) {
	defer outbox.close()
	for batch := outbox.batch(); len(batch) > 0; batch = outbox.batch() {
		stored, err := r.sendBatch(batch)
		if err != nil {
			r.log.Warn("the server did not take the run's events", "error", err)
			r.loseLease()
			return
		}
		outbox.acknowledge(stored)
	}
}

// sendBatch tries until the hub has stored some of the batch, and returns how far.
func (r *run) sendBatch(batch []wire.Event) (int64, error) {
	ctx, cancel := lingering(r.hurried, r.conn.patience.reply)
	defer cancel()
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		reply, err := r.conn.peer.Call(ctx, wire.Message{Events: &wire.Events{Lease: r.start.Lease, Events: batch}})
		if err == nil && reply.Ack != nil && reply.Ack.Seq >= batch[0].Seq {
			return reply.Ack.Seq, nil
		}
		if err != nil && !mayPass(err) {
			return 0, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return 0, errors.Join(err, ctx.Err())
		}
	}
}

// mayPass reports whether err is the hub's own trouble, such as a busy database.
func mayPass(err error) bool {
	refusal, refused := errors.AsType[*fault.Error](err)
	return refused && refusal.HTTPStatus() >= http.StatusTooManyRequests
}
