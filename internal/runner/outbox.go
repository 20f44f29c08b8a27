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
	// eventOverhead is charged for each event besides its text, so that small events are bounded too.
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
	// steeredSeq is the number of the latest steered event.
	steeredSeq int64
	// closed takes no more events, and overflowing drops those for which there is no room.
	closed, overflowing bool
}

func newOutbox(journal *journal) *outbox {
	o := &outbox{journal: journal}
	o.changed = sync.NewCond(&o.mu)
	return o
}

func weight(event wire.Event) int { return len(event.Text) + eventOverhead }

// put waits for room, which slows a talkative program down to the hub's pace.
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
	o.hold(event)
}

// hold takes a numbered event. The caller holds mu.
func (o *outbox) hold(event wire.Event) {
	o.events, o.bytes = append(o.events, event), o.bytes+weight(event)
	if event.Kind == wire.EventSteered {
		o.steeredSeq = event.Seq
	}
	o.lastSeq, o.closed = event.Seq, event.Kind == wire.EventEnd
	o.changed.Broadcast()
}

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
		size += weight(o.events[count])
	}
	return slices.Clone(o.events[:count])
}

// awaitOtherThanCalls returns after the delay, or once the newest event is not about a tool call.
func (o *outbox) awaitOtherThanCalls(delay time.Duration) {
	var over bool
	defer time.AfterFunc(delay, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		over = true
		o.changed.Broadcast()
	}).Stop()
	o.mu.Lock()
	defer o.mu.Unlock()
	for !over && o.bytes < maxBatchBytes && aboutCall(o.events[len(o.events)-1]) {
		o.changed.Wait()
	}
}

func aboutCall(event wire.Event) bool {
	return event.Kind == wire.EventToolCall || event.Kind == wire.EventToolResult
}

// acknowledge drops every event up to seq.
func (o *outbox) acknowledge(seq int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	count := 0
	for ; count < len(o.events) && o.events[count].Seq <= seq; count++ {
		o.bytes -= weight(o.events[count])
	}
	o.events = slices.Delete(o.events, 0, count)
	o.journal.shorten(o.lastSeq-int64(len(o.events)), o.events)
	o.changed.Broadcast()
}

// awaitSteered waits until the steered events so far are acknowledged, and reports whether they are.
func (o *outbox) awaitSteered(ctx context.Context) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	seq := o.steeredSeq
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

// abandon takes no more events, and frees whoever waits for room.
func (o *outbox) abandon(keepJournal bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.journal.close(keepJournal)
	o.changed.Broadcast()
}
