package transport

import (
	"context"
	"sync"
)

// replies matches the messages of one shared stream to the requests that wait for them. Its zero value is ready to use.
type replies struct {
	mu      sync.Mutex
	pending map[int64]*pending
}

// pending is a request that awaits its reply.
type pending struct {
	isCall bool
	reply  chan message
	// notes is nil if the caller does not want notifications.
	notes chan message
}

// expect is called before a request is sent, and forget once its caller has stopped waiting.
func (r *replies) expect(q request) *pending {
	p := &pending{isCall: q.Method == methodCall, reply: make(chan message, 1)}
	if q.notify != nil {
		p.notes = make(chan message, maxWaitingNotes)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending == nil {
		r.pending = map[int64]*pending{}
	}
	r.pending[q.ID] = p
	return p
}

func (r *replies) forget(q request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.pending, q.ID)
}

func (r *replies) busy() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.pending) > 0
}

// await passes on the request's notifications until its reply arrives or ctx ends.
func (p *pending) await(ctx context.Context, q request) (reply message, answered bool) {
	for {
		select {
		case note := <-p.notes:
			q.notify(note.Method, note.Params)
		case reply := <-p.reply:
			for range len(p.notes) {
				note := <-p.notes
				q.notify(note.Method, note.Params)
			}
			return reply, true
		case <-ctx.Done():
			if len(p.reply) == 0 { // a service may answer and then exit
				return message{}, false
			}
		}
	}
}

func (r *replies) deliver(reply message) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := number(reply.ID)
	p := r.pending[id]
	if p != nil {
		delete(r.pending, id)
		p.reply <- reply
	}
	return p != nil
}

func (r *replies) relay(note message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var to *pending
	switch note.Method {
	case noteProgress:
		to = r.pending[progressOf(note)]
	case noteLog:
		// A log message does not say which call it belongs to. Pass it on only if one call is pending, so that it cannot
		// reach another run.
		for _, p := range r.pending {
			if p.isCall && to != nil {
				return
			} else if p.isCall {
				to = p
			}
		}
	}
	if to != nil {
		select {
		case to.notes <- note:
		default:
		}
	}
}
