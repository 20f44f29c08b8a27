package runner_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/wire"
)

// hub is a fake of the server's end of the runner link. It stores events and accepts every request.
type hub struct {
	peer         *wire.Peer
	leaseSeconds int
	// intercept may answer a request in the hub's place, or block. It is set before the runner starts.
	intercept func(wire.Message) *wire.Message

	mu       sync.Mutex
	changed  *sync.Cond
	events   map[string]events
	requests []wire.Message
}

func (h *hub) serve(t *testing.T, link wire.Link) {
	h.peer, h.changed, h.events = wire.NewPeer(link), sync.NewCond(&h.mu), map[string]events{}
	go func() {
		_ = h.peer.Serve(context.Background(), func(m wire.Message) {
			h.update(func() { h.requests = append(h.requests, m) })
			if m.ID != 0 {
				go func() { _ = h.peer.Reply(context.Background(), m, h.answer(t, m)) }()
			}
		})
	}()
}

func (h *hub) answer(t *testing.T, m wire.Message) (reply wire.Message) {
	if h.intercept != nil {
		if reply := h.intercept(m); reply != nil {
			return *reply
		}
	}
	switch {
	case m.Hello != nil:
		reply.Welcome = &wire.Welcome{LeaseSeconds: h.leaseSeconds}
	case m.Renew != nil:
		reply.Renewed = &wire.Renewed{}
	case m.Drain != nil:
		reply.Drained = &wire.Drained{}
	case m.TurnEnd != nil:
		reply.NextStep = &wire.NextStep{Check: true}
	case m.ToolCall != nil:
		reply.ToolResult = &wire.ToolResult{Result: m.ToolCall.Arguments}
	case m.Events != nil:
		reply.Ack = &wire.Ack{Seq: h.store(t, m.Events.RunID, m.Events.Events)}
	}
	return reply
}

func (h *hub) store(t *testing.T, runID string, batch []wire.Event) (stored int64) {
	h.update(func() {
		for _, event := range batch {
			if next := int64(len(h.events[runID])) + 1; event.Seq == next {
				h.events[runID] = append(h.events[runID], event)
			} else if event.Seq > next {
				t.Errorf("event %d came before %d", event.Seq, next)
			}
		}
		stored = int64(len(h.events[runID]))
	})
	return stored
}

func (h *hub) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	h.changed.Broadcast()
}

func (h *hub) await(condition func() bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for !condition() {
		h.changed.Wait()
	}
}

// awaitEvents returns a run's events once they satisfy enough or the run has ended.
func (h *hub) awaitEvents(runID string, enough func(events) bool) (got events) {
	h.await(func() bool {
		got = slices.Clone(h.events[runID])
		return got.result() != nil || enough(got)
	})
	return got
}

func (h *hub) count(matches func(wire.Message) bool) (n int) {
	for _, m := range h.requests {
		if matches(m) {
			n++
		}
	}
	return n
}

type events []wire.Event

func (e events) result() *wire.Result {
	if len(e) == 0 {
		return nil
	}
	return e[len(e)-1].Result
}

func (e events) of(kind wire.EventKind) events {
	return slices.DeleteFunc(slices.Clone(e), func(event wire.Event) bool { return event.Kind != kind })
}

func (e events) output(name string) string {
	var text strings.Builder
	for _, event := range e.of(wire.EventOutput) {
		if event.Name == name {
			text.Write(event.Text)
		}
	}
	return text.String()
}
