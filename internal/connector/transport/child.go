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
	// maxStrayBytes is the most output, other than replies, that a child process may write between two health checks.
	maxStrayBytes = 64 << 20
	// strayLineBytes is added to the length of each line that counts toward maxStrayBytes, so that a flood of short lines
	// reaches the limit too.
	strayLineBytes = 64
	// A call's notification is dropped if it is over maxNoteBytes, or if maxWaitingNotes are queued already.
	maxNoteBytes    = 64 << 10
	maxWaitingNotes = 256
)

// child is a connection to an MCP server that runs as a child process and communicates over stdin and stdout.
type child struct {
	client
	session *session
	input   *feed
	stderr  proc.Tail
	stray   atomic.Int64
	// A send on suspect triggers an immediate health check.
	suspect chan struct{}
	work    sync.WaitGroup
	replies replies
}

func openChild(ctx context.Context, s *session, route connector.Route) (service, error) {
	c := &child{session: s, input: newFeed(s.ctx), suspect: make(chan struct{}, 1)}
	c.exchange = c.roundTrip
	launch := s.launch(route)
	launch.Stdin, launch.Stdout, launch.Stderr = c.input, &childOutput{session: s, lines: lineWriter{handle: c.handle}}, &c.stderr
	process, err := route.Program.Launch(s.ctx, launch)
	if err != nil {
		return nil, broken(s.ctx, "the connector did not start", err)
	}
	c.work.Go(func() {
		ending := "exit status 0"
		if err := process.Wait(); err != nil {
			ending = err.Error()
		}
		s.fail(fault.New(fault.ConnectionUnavailable, "the connector ended (%s)%s", ending, stderrSuffix(&c.stderr)))
	})
	// Try initialize before server/discover, since some older servers exit when they receive an unknown method.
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

func stderrSuffix(stderr *proc.Tail) string {
	if words := stderr.LastLine(); words != "" {
		return "; its stderr ends: " + words
	}
	return ""
}

func (c *child) roundTrip(ctx context.Context, _ map[string]string, r request) (message, error) {
	if r.ID == 0 {
		return message{}, c.input.send(ctx, r.encode())
	}
	p := c.replies.expect(r)
	defer c.replies.forget(r)
	if err := c.input.send(ctx, r.encode()); err != nil {
		return message{}, notSent(c.annotateTimeout(r, err))
	}
	if reply, answered := p.await(ctx, r); answered {
		return reply, nil
	}
	if r.Method != "initialize" {
		c.input.offer(request{Method: noteCancelled, Params: params{RequestID: r.ID}}.encode())
	}
	return message{}, c.annotateTimeout(r, interruption(ctx))
}

// annotateTimeout adds the end of the child's stderr to a timeout error, and triggers a health check. Other errors pass unchanged.
func (c *child) annotateTimeout(r request, err error) error {
	if !fault.Is(err, fault.ConnectionTimeout) || r.Method == "ping" {
		return err
	}
	select {
	case c.suspect <- struct{}{}:
	default:
	}
	return fault.New(fault.ConnectionTimeout, "%w%s", err, stderrSuffix(&c.stderr))
}

// handle processes a line of the child's stdout. It never blocks, and skips lines that are not MCP.
func (c *child) handle(line []byte) error {
	awaited := false
	for _, m := range decodeMessages(line) {
		switch {
		case m.isReply():
			awaited = c.replies.deliver(m) || awaited
		case m.isRequest():
			c.input.offer(m.answer())
		case m.Method == noteNewTools:
			c.session.changes.Add(1)
		case len(m.Params) <= maxNoteBytes:
			c.replies.relay(m)
		}
	}
	if !awaited && c.stray.Add(int64(len(line))+strayLineBytes) > maxStrayBytes {
		return fault.New(fault.ConnectionProtocol, "the connector was stopped for flooding its stdout")
	}
	return nil
}

// watchHealth pings the child when it is idle, and after a timeout. A busy child is not pinged, since it may handle one
// request at a time. Any reply counts as healthy, even an error.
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
			if c.replies.busy() {
				continue
			}
		}
		ctx, cancel := s.bound(context.Background(), t.pingTimeout)
		_, err := c.roundTrip(ctx, nil, c.newRequest("ping", params{}))
		cancel()
		if err != nil {
			s.fail(fault.New(fault.ConnectionTimeout, "the connector was stopped, since it answered no ping within %s%s",
				t.pingTimeout, stderrSuffix(&c.stderr)))
		}
	}
}

// childOutput receives the child's stdout, and ends the session if that cannot be processed.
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

// feed is the io.Reader that supplies a child's stdin. A request that was never read from the feed has certainly not reached
// the child, so its call is safe to retry.
type feed struct {
	ended <-chan struct{}
	// requests is unbuffered, so a send succeeds only once the request is being read. asides is a buffered queue of
	// notifications and of replies to the child's own requests.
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

// offer queues a notification or a reply without blocking. It drops the line if it is too large or the queue is full.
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
