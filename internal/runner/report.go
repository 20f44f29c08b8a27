package runner

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 2 * time.Second

	callEventDelay = 50 * time.Millisecond
)

// report sends the outbox's events, and returns true once the last is acknowledged. One batch is in
// flight at a time, so batches grow exactly when the hub is slow.
func (c *connection) report(lease wire.Lease, outbox *outbox) bool {
	for batch := outbox.batch(); len(batch) > 0; batch = outbox.batch() {
		// Sent at once, a call's events would be committed ahead of the call itself, or of the next one.
		if !slices.ContainsFunc(batch, func(e wire.Event) bool { return !aboutCall(e) }) {
			outbox.awaitOtherThanCalls(callEventDelay)
			batch = outbox.batch()
		}
		stored, err := c.sendBatch(lease, batch)
		if err != nil {
			c.config.Log.Warn("the server did not take the run's events", "run", lease.RunID, "error", err)
			// Unless it refused them, the runner's next start tries again.
			_, refused := errors.AsType[*fault.Error](err)
			outbox.abandon(!refused || mayPass(err))
			return false
		}
		outbox.acknowledge(stored)
	}
	outbox.abandon(false)
	return true
}

// sendBatch tries until the hub has stored some of the batch, and returns how far.
func (c *connection) sendBatch(lease wire.Lease, batch []wire.Event) (int64, error) {
	ctx, cancel := lingering(c.closing, c.patience.reply)
	defer cancel()
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		reply, err := c.call(ctx, wire.Message{Events: &wire.Events{Lease: lease, Events: batch}})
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
