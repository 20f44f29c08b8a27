package hub

import (
	"context"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

const (
	// attachLimit is how long a runner's request waits for the person's terminal to connect to this server.
	attachLimit = 20 * time.Second
	// A terminal is pinged every pingInterval, and is lost if it takes pingLimit to answer.
	pingInterval = 30 * time.Second
	pingLimit    = 2 * time.Minute
	// queuedFrames is how much may be typed ahead of the program.
	queuedFrames = 256
)

var errTerminalLost = fault.New(fault.Conflict, wire.TerminalLost)

// terminal is a person's connection to a run. It outlives the runner's links.
type terminal struct {
	conn *websocket.Conn
	// ctx ends with the connection.
	ctx    context.Context
	frames chan wire.TerminalFrame

	reading  sync.Mutex
	lastRead int64
	last     wire.TerminalFrame

	writing     sync.Mutex
	lastWritten int64
	// ended is closed when the run's program has ended.
	ended chan struct{}
	end   func()
}

// terminals holds the terminals that are connected to this server, by their runs' ids.
type terminals struct {
	mu       sync.Mutex
	attached map[string]*terminal
	// changed is closed when one is added.
	changed chan struct{}
}

func (ts *terminals) add(runID string, t *terminal) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.attached[runID] != nil {
		return false
	}
	if ts.attached == nil {
		ts.attached = map[string]*terminal{}
	}
	if ts.changed != nil {
		close(ts.changed)
	}
	ts.attached[runID], ts.changed = t, nil
	return true
}

func (ts *terminals) remove(runID string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	delete(ts.attached, runID)
}

func (ts *terminals) await(ctx context.Context, runID string) (*terminal, error) {
	limit := time.After(attachLimit)
	for {
		ts.mu.Lock()
		if ts.changed == nil {
			ts.changed = make(chan struct{})
		}
		t, changed := ts.attached[runID], ts.changed
		ts.mu.Unlock()
		if t != nil {
			return t, nil
		}
		select {
		case <-changed:
		case <-limit:
			return nil, fault.New(fault.Conflict, "no terminal is connected to the server that the run's runner is linked to")
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// ServeTerminal relays between a person's terminal and a run, until the run's program ends. If the connection ends
// first, it stops the run.
func (h *Hub) ServeTerminal(ctx context.Context, runID string, conn *websocket.Conn) {
	h.serving.RLock()
	defer h.serving.RUnlock()
	var working sync.WaitGroup
	defer working.Wait()
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	t := &terminal{conn: conn, ctx: ctx, frames: make(chan wire.TerminalFrame, queuedFrames), ended: make(chan struct{})}
	t.end = sync.OnceFunc(func() { close(t.ended) })
	if !h.terminals.add(runID, t) {
		_ = conn.Close(websocket.StatusPolicyViolation, "the run has a terminal already")
		return
	}
	defer h.terminals.remove(runID)
	working.Go(func() { defer disconnect(); t.receive() })
	working.Go(func() { defer disconnect(); t.keepAlive() })
	select {
	case <-t.ended:
		_ = conn.Close(websocket.StatusNormalClosure, "") // the run goes on to its commit, whether or not the person hears
	case <-ctx.Done():
		_ = conn.CloseNow()
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveLimit)
		defer cancel()
		if err := h.Runs.LoseTerminal(leaving, runID); !fault.Is(err, fault.NotFound) {
			control.LogFailure(leaving, h.Log, err, "cannot stop a run whose terminal was lost", "run", runID)
		}
	}
}

func (t *terminal) receive() {
	for {
		var frame wire.TerminalFrame
		if wsjson.Read(t.ctx, t.conn, &frame) != nil {
			return
		}
		select {
		case t.frames <- frame:
		case <-t.ctx.Done():
			return
		}
	}
}

// keepAlive returns once the terminal has stopped answering.
func (t *terminal) keepAlive() {
	for err := error(nil); err == nil; {
		select {
		case <-time.After(pingInterval):
		case <-t.ctx.Done():
			return
		}
		ctx, cancel := context.WithTimeout(t.ctx, pingLimit)
		err = t.conn.Ping(ctx)
		cancel()
	}
}

func (ts *terminals) read(ctx context.Context, request wire.ReadTerminal) (wire.TerminalFrame, error) {
	t, err := ts.await(ctx, request.RunID)
	if err != nil {
		return wire.TerminalFrame{}, err
	}
	t.reading.Lock()
	defer t.reading.Unlock()
	if request.Seq > t.lastRead {
		select {
		case t.last = <-t.frames:
			t.lastRead = request.Seq
		case <-t.ctx.Done():
			return wire.TerminalFrame{}, errTerminalLost
		case <-ctx.Done():
			return wire.TerminalFrame{}, ctx.Err()
		}
	}
	return t.last, nil
}

func (ts *terminals) write(ctx context.Context, request wire.WriteTerminal) error {
	if request.End {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		if t := ts.attached[request.RunID]; t != nil {
			t.end()
		}
		return nil
	}
	t, err := ts.await(ctx, request.RunID)
	if err != nil {
		return err
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	if request.Seq > t.lastWritten {
		// Cancelling a write closes the connection, so it must not depend on the runner's link.
		if t.conn.Write(t.ctx, websocket.MessageBinary, request.Data) != nil {
			return errTerminalLost
		}
		t.lastWritten = request.Seq
	}
	return nil
}
