package runner

import (
	"slices"
	"sync"

	"github.com/belay/belay/internal/wire"
)

const (
	maxOutboxBytes = 4 << 20
	maxBatchBytes  = 512 << 10
	// eventOverhead is charged for each event besides its text, so that small events are bounded too.
	eventOverhead = 1 << 10
)

// outbox holds a run's events, in order, until the hub has acknowledged them.
type outbox struct {
	mu      sync.Mutex
	changed *sync.Cond
	events  []wire.Event
	bytes   int
	closed  bool
}

func newOutbox() *outbox {
	o := &outbox{}
	o.changed = sync.NewCond(&o.mu)
	return o
}

func weight(event wire.Event) int { return len(event.Text) + eventOverhead }

// put waits for room, which slows a talkative program down to the hub's pace.
func (o *outbox) put(event wire.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.bytes >= maxOutboxBytes && !o.closed {
		o.changed.Wait()
	}
	if !o.closed {
		o.events, o.bytes = append(o.events, event), o.bytes+weight(event)
		o.changed.Broadcast()
	}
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

// acknowledge drops every event up to seq.
func (o *outbox) acknowledge(seq int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	count := 0
	for ; count < len(o.events) && o.events[count].Seq <= seq; count++ {
		o.bytes -= weight(o.events[count])
	}
	o.events = slices.Delete(o.events, 0, count)
	o.changed.Broadcast()
}

// close takes no more events, and frees whoever waits for room.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.changed.Broadcast()
}
