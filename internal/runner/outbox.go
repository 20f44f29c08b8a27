package runner

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/wire"
)

const (
	maxOutboxBytes = 4 << 20
	maxBatchBytes  = 512 << 10
	// eventOverhead is added to each event's size, so that the byte limits also bound the number of small events.
	eventOverhead = 1 << 10
)

// outbox numbers a run's events and holds them, in memory and in a journal, until the hub has acknowledged them.
type outbox struct {
	mu      sync.Mutex
	changed *sync.Cond
	events  []wire.Event
	bytes   int
	lastSeq int64
	journal *journal
	// latest is the sequence number of the latest event of each kind.
	latest map[wire.EventKind]int64
	// When closed is set, put drops every event. When overflowing is set, put drops events instead of blocking on a
	// full outbox.
	closed, overflowing bool
}

func newOutbox(journal *journal) *outbox {
	o := &outbox{journal: journal, latest: map[wire.EventKind]int64{}}
	o.changed = sync.NewCond(&o.mu)
	return o
}

func eventSize(event wire.Event) int { return len(event.Text) + eventOverhead }

// put numbers an event and queues it. It blocks while the outbox is full, which applies backpressure to a program that
// prints faster than the hub can store.
func (o *outbox) put(event wire.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	last := event.Kind == wire.EventEnd
	for o.bytes >= maxOutboxBytes && !o.closed && !last {
		if o.overflowing {
			return
		}
		o.changed.Wait()
	}
	if o.closed {
		return
	}
	event.Seq = o.lastSeq + 1
	o.journal.append(event)
	o.add(event)
	o.journal.restore(o.lastSeq-int64(len(o.events)), o.events)
}

// add queues an event that already has its sequence number. The caller holds mu.
func (o *outbox) add(event wire.Event) {
	o.events = append(o.events, event)
	o.bytes += eventSize(event)
	o.latest[event.Kind] = event.Seq
	o.lastSeq = event.Seq
	o.closed = event.Kind == wire.EventEnd
	o.changed.Broadcast()
}

// overflow makes put drop events when the outbox is full, instead of blocking.
func (o *outbox) overflow() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.overflowing = true
	o.changed.Broadcast()
}

// batch waits for events and returns the oldest, which stay until acknowledged. It returns none
// once the outbox is closed and empty.
func (o *outbox) batch() []wire.Event {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.events) == 0 && !o.closed {
		o.changed.Wait()
	}
	count := 0
	for size := 0; count < len(o.events) && size < maxBatchBytes; count++ {
		size += eventSize(o.events[count])
	}
	return slices.Clone(o.events[:count])
}

// awaitNonCallEvent waits until the newest event is not a tool call or tool result, a batch is full, or the delay has passed.
func (o *outbox) awaitNonCallEvent(delay time.Duration) {
	var over bool
	defer time.AfterFunc(delay, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		over = true
		o.changed.Broadcast()
	}).Stop()
	o.mu.Lock()
	defer o.mu.Unlock()
	for !over && o.bytes < maxBatchBytes && isToolCallEvent(o.events[len(o.events)-1]) {
		o.changed.Wait()
	}
}

func isToolCallEvent(event wire.Event) bool {
	return event.Kind == wire.EventToolCall || event.Kind == wire.EventToolResult
}

// acknowledge drops every event up to seq.
func (o *outbox) acknowledge(seq int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	count := 0
	for ; count < len(o.events) && o.events[count].Seq <= seq; count++ {
		o.bytes -= eventSize(o.events[count])
	}
	o.events = slices.Delete(o.events, 0, count)
	o.journal.compact(o.lastSeq-int64(len(o.events)), o.events)
	o.changed.Broadcast()
}

// awaitStored waits until the hub has acknowledged every event of a kind that is queued so far, and reports whether it has.
func (o *outbox) awaitStored(ctx context.Context, kind wire.EventKind) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	seq := o.latest[kind]
	acknowledged := func() bool { return len(o.events) == 0 || o.events[0].Seq > seq }
	if acknowledged() {
		return true
	}
	defer context.AfterFunc(ctx, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.changed.Broadcast()
	})()
	for !acknowledged() && !o.closed && ctx.Err() == nil {
		o.changed.Wait()
	}
	return acknowledged()
}

// abandon closes the outbox and its journal, and unblocks any waiting put.
func (o *outbox) abandon(keepJournal bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.journal.close(keepJournal)
	o.changed.Broadcast()
}
