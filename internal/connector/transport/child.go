package transport

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const (
	// maxStrayBytes bounds what a child may write, besides replies, between two health checks.
	maxStrayBytes = 64 << 20
	// strayLineBytes is charged for each such line besides its length.
	strayLineBytes = 64
	// A call's notifications are dropped if they are larger, or more are waiting.
	maxNoteBytes    = 64 << 10
	maxWaitingNotes = 256
)

// child is an MCP server on the other end of a process's stdin and stdout.
type child struct {
	client
	session *session
	input   *feed
	stderr  proc.Tail
	stray   atomic.Int64
	// suspect asks for a health check now.
	suspect chan struct{}
	work    sync.WaitGroup

	mu      sync.Mutex
	pending map[int64]*pending
}

// pending is a request that awaits its reply.
type pending struct {
	isCall bool
	reply  chan message
	// notes is nil if nobody wants them.
	notes chan message
}

func openChild(ctx context.Context, s *session, route connector.Route) (service, error) {
	c := &child{session: s, input: newFeed(s.ctx), suspect: make(chan struct{}, 1), pending: map[int64]*pending{}}
	c.exchange = c.roundTrip
	process, err := route.Program.Launch(s.ctx, connector.Launch{
		ConnectionID: route.ConnectionID, Owner: route.Owner, Since: route.Since, Settings: route.Settings,
		Stdin: c.input, Stdout: &childOutput{session: s, lines: lineWriter{handle: c.handle}}, Stderr: &c.stderr,
	})
	if err != nil {
		return nil, broken(s.ctx, "the connector did not start", err)
	}
	c.work.Go(func() {
		ending := "exit status 0"
		if err := process.Wait(); err != nil {
			ending = err.Error()
		}
		s.fail(fault.New(fault.ConnectionUnavailable, "the connector ended (%s)%s", ending, lastWords(&c.stderr)))
	})
	// The handshake comes first, since some older servers exit on a method that they do not know.
	err = c.initialize(ctx, route)
	if _, declined := errors.AsType[*rpcError](err); declined && c.discover(ctx, route) == nil {
		err = nil
	}
	if err != nil {
		return c, err
	}
	if c.revision == statelessRevision && c.announcesChanges() {
		c.input.offer(c.newRequest(methodListen, params{Notifications: newToolsFilter}).encode())
	}
	c.work.Go(c.watchHealth)
	return c, nil
}

func (c *child) wait() { c.work.Wait() }

func lastWords(stderr *proc.Tail) string {
	if words := stderr.LastLine(); words != "" {
		return "; its stderr ends: " + words
	}
	return ""
}

func (c *child) roundTrip(ctx context.Context, _ map[string]string, r request) (message, error) {
	if r.ID == 0 {
		return message{}, c.input.send(ctx, r.encode())
	}
	p := &pending{isCall: r.Method == methodCall, reply: make(chan message, 1)}
	if r.notify != nil {
		p.notes = make(chan message, maxWaitingNotes)
	}
	c.mu.Lock()
	c.pending[r.ID] = p
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pending, r.ID)
	}()
	if err := c.input.send(ctx, r.encode()); err != nil {
		return message{}, notSent(c.gaveUp(r, err))
	}
	for {
		select {
		case note := <-p.notes:
			r.notify(note.Method, note.Params)
		case reply := <-p.reply:
			for range len(p.notes) {
				note := <-p.notes
				r.notify(note.Method, note.Params)
			}
			return reply, nil
		case <-ctx.Done():
			if len(p.reply) > 0 {
				continue // a child may answer and then exit
			}
			if r.Method != "initialize" {
				c.input.offer(request{Method: noteCancelled, Params: params{RequestID: r.ID}}.encode())
			}
			return message{}, c.gaveUp(r, interruption(ctx))
		}
	}
}

// gaveUp adds the child's last words to a timeout, and has its health checked.
func (c *child) gaveUp(r request, err error) error {
	if !fault.Is(err, fault.ConnectionTimeout) || r.Method == "ping" {
		return err
	}
	select {
	case c.suspect <- struct{}{}:
	default:
	}
	return fault.New(fault.ConnectionTimeout, "%w%s", err, lastWords(&c.stderr))
}

// handle takes a line of stdout. It never waits, and skips what is not MCP.
func (c *child) handle(line []byte) error {
	awaited := false
	for _, m := range decodeMessages(line) {
		switch {
		case m.isReply():
			awaited = c.deliver(m) || awaited
		case m.isRequest():
			c.input.offer(m.answer())
		case m.Method == noteNewTools:
			c.session.changes.Add(1)
		case len(m.Params) <= maxNoteBytes:
			c.relay(m)
		}
	}
	if !awaited && c.stray.Add(int64(len(line))+strayLineBytes) > maxStrayBytes {
		return fault.New(fault.ConnectionProtocol, "the connector was stopped for flooding its stdout")
	}
	return nil
}

func (c *child) deliver(reply message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := number(reply.ID)
	p := c.pending[id]
	if p != nil {
		delete(c.pending, id)
		p.reply <- reply
	}
	return p != nil
}

func (c *child) relay(note message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var to *pending
	switch note.Method {
	case noteProgress:
		to = c.pending[progressOf(note)]
	case noteLog:
		// It names no call, and must not reach another run.
		for _, p := range c.pending {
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

// watchHealth pings the child when it is at rest, and after a timeout. A child at work is left
// alone, since it may do one thing at a time. Any reply will do, an error too.
func (c *child) watchHealth() {
	s, t := c.session, c.session.pool.timing
	ticker := time.NewTicker(t.pingEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-c.suspect:
		case <-ticker.C:
			c.stray.Store(0)
			c.mu.Lock()
			busy := len(c.pending) > 0
			c.mu.Unlock()
			if busy {
				continue
			}
		}
		ctx, cancel := s.bound(context.Background(), t.pingTimeout)
		_, err := c.roundTrip(ctx, nil, c.newRequest("ping", params{}))
		cancel()
		if err != nil {
			s.fail(fault.New(fault.ConnectionTimeout, "the connector was stopped, since it answered no ping within %s%s",
				t.pingTimeout, lastWords(&c.stderr)))
		}
	}
}

// childOutput ends the session at the first output that cannot be taken.
type childOutput struct {
	session *session
	lines   lineWriter
}

func (o *childOutput) Write(p []byte) (int, error) {
	n, err := o.lines.Write(p)
	if err != nil {
		o.session.fail(err)
	}
	return n, err
}

// feed is a child's stdin. A line that it has not taken has certainly not been sent.
type feed struct {
	ended <-chan struct{}
	// requests are taken one at a time, and asides wait in a queue.
	requests, asides chan []byte
	rest             []byte
}

func newFeed(ctx context.Context) *feed {
	return &feed{ended: ctx.Done(), requests: make(chan []byte), asides: make(chan []byte, 256)}
}

func (f *feed) send(ctx context.Context, line []byte) error {
	if ctx.Err() == nil {
		select {
		case f.requests <- line:
			return nil
		case <-ctx.Done():
		}
	}
	return interruption(ctx)
}

// offer drops the line if the child has long stopped reading.
func (f *feed) offer(line []byte) {
	if len(line) > maxNoteBytes {
		return
	}
	select {
	case f.asides <- line:
	default:
	}
}

func (f *feed) Read(p []byte) (int, error) {
	if len(f.rest) == 0 {
		select {
		case f.rest = <-f.requests:
		case f.rest = <-f.asides:
		case <-f.ended:
			return 0, io.EOF
		}
	}
	n := copy(p, f.rest)
	f.rest = f.rest[n:]
	return n, nil
}
