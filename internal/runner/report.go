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
	minRetryDelay = 20 * time.Millisecond
	maxRetryDelay = 2 * time.Second

	// callEventDelay is how long report holds back a batch that has only tool call events.
	callEventDelay = 50 * time.Millisecond
)

// report sends the outbox's events, and returns true once the last one is acknowledged. Only one batch is in flight at
// a time, so batches get larger when the hub is slow.
func (c *hubSession) report(lease wire.Lease, outbox *outbox) bool {
	for batch := outbox.batch(); len(batch) > 0; batch = outbox.batch() {
		// Delay a batch that has only tool call events. If it were sent at once, the server would commit it ahead of
		// the tool call itself, or of the next call, and so hold that call up.
		if !slices.ContainsFunc(batch, func(e wire.Event) bool { return !isToolCallEvent(e) }) {
			outbox.awaitNonCallEvent(callEventDelay)
			batch = outbox.batch()
		}
		ack, err := c.sendBatch(lease, batch)
		if err != nil {
			c.config.Log.Warn("the server did not take the run's events", "run", lease.RunID, "error", err)
			// Keep the journal so that the next runner process tries again, unless the hub rejected the events for good.
			_, refused := errors.AsType[*fault.Error](err)
			outbox.abandon(!refused || isTransient(err))
			return false
		}
		// Stop the run first, since the acknowledgement lets its next model call go ahead.
		if ack.Stop != "" {
			c.handle(nil, wire.Message{Stop: &wire.Stop{Lease: lease, Reason: ack.Stop}})
		}
		outbox.acknowledge(ack.Seq)
	}
	outbox.abandon(false)
	return true
}

// sendBatch retries until the hub has stored at least part of the batch.
func (c *hubSession) sendBatch(lease wire.Lease, batch []wire.Event) (*wire.Ack, error) {
	ctx, cancel := withGracePeriod(c.closing, c.timeouts.reply)
	defer cancel()
	for pause := minRetryDelay; ; pause = min(2*pause, maxRetryDelay) {
		reply, err := c.call(ctx, wire.Message{Events: &wire.Events{Lease: lease, Events: batch}})
		if err == nil && reply.Ack != nil && reply.Ack.Seq >= batch[0].Seq {
			return reply.Ack, nil
		}
		if err != nil && !isTransient(err) {
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, errors.Join(err, ctx.Err())
		}
	}
}

// isTransient reports whether err is a temporary error of the hub's, such as a busy database.
func isTransient(err error) bool {
	refusal, refused := errors.AsType[*fault.Error](err)
	return refused && refusal.HTTPStatus() >= http.StatusTooManyRequests
}
