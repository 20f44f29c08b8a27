// Package transport calls the tools of connections: MCP over stdio and HTTP, commands, and REST. It has its own MCP client,
// because the MCP SDK's client decodes schemas and results that must pass through unchanged, cannot report whether a failed
// call was sent, and retries some calls.
package transport

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

// Config sets up a Pool.
type Config struct {
	Log *slog.Logger
	// Idle is how long an unused session is kept. Zero means ten minutes.
	Idle time.Duration
}

// timing holds the timeouts and intervals that are not configurable.
type timing struct {
	// start is the timeout for opening a session or listing its tools. catalogAge is how long a list of tools is cached.
	start, catalogAge      time.Duration
	pingEvery, pingTimeout time.Duration
	backOff, maxBackOff    time.Duration
	// runCheck is how often a run with a process of its own is looked at.
	runCheck time.Duration
}

const defaultCallTimeout = time.Minute

// Pool holds one session for each connection and owner, and for each run if the connector asks for that. Its errors are *fault.Error.
type Pool struct {
	log    *slog.Logger
	idle   time.Duration
	timing timing
	web    *web

	ctx      context.Context
	stop     context.CancelCauseFunc
	sessions sync.WaitGroup

	mu    sync.Mutex
	slots map[slotKey]*slot
	// minGeneration holds, for each connection, the lowest generation that may still be used.
	minGeneration map[string]int64
}

type slotKey struct{ connectionID, owner, runID string }

func keyOf(route connector.Route) slotKey {
	return slotKey{route.ConnectionID, route.Owner, cmp.Or(route.Run, &connector.Run{}).ID}
}

// slot holds the current session of one connection and owner. It also counts recent failures, which set the back-off before
// the next session starts.
type slot struct {
	route   connector.Route
	current *session

	failures    int
	lastFailure error
	notBefore   time.Time
}

// New makes a Pool, which starts nothing until it is used.
func New(config Config) *Pool {
	p := &Pool{
		log:  cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		idle: cmp.Or(config.Idle, 10*time.Minute),
		timing: timing{
			start: 30 * time.Second, catalogAge: 5 * time.Minute,
			pingEvery: 30 * time.Second, pingTimeout: 10 * time.Second,
			backOff: time.Second, maxBackOff: time.Minute, runCheck: 2 * time.Second,
		},
		web:           newWeb(),
		slots:         map[slotKey]*slot{},
		minGeneration: map[string]int64{},
	}
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	return p
}

// Catalog returns the route's tools, opening a session if needed. With fresh it ignores the cached list and any back-off.
func (p *Pool) Catalog(ctx context.Context, route connector.Route, fresh bool) (*connector.Catalog, error) {
	for retried := false; ; retried = true {
		s, err := p.acquire(ctx, route, fresh)
		if err != nil {
			return nil, notSent(err)
		}
		catalog, err := s.catalog(ctx, route, fresh)
		s.release()
		if err == nil {
			return catalog, nil
		}
		if retried || !sessionLost(err) {
			return nil, notSent(err)
		}
	}
}

// Call calls a tool, and never retries. The route's timeout also covers reading the result's Body.
func (p *Pool) Call(ctx context.Context, route connector.Route, call connector.Call) (connector.Result, error) {
	s, err := p.acquire(ctx, route, false)
	if err != nil {
		return connector.Result{}, notSent(err)
	}
	if s.listed.Load() == nil {
		if _, err := s.catalog(ctx, route, false); err != nil {
			s.release()
			return connector.Result{}, notSent(err)
		}
	}
	ctx, cancel := s.bound(ctx, cmp.Or(route.Timeout, defaultCallTimeout))
	finish := func() { cancel(); s.release() }
	result, err := s.service.call(ctx, route, call)
	if err == nil {
		s.answered.Store(true)
	}
	if result.Body == nil {
		finish()
	} else {
		result.Body = &body{ReadCloser: result.Body, ctx: ctx, finish: sync.OnceFunc(finish)}
	}
	return result, err
}

// Retire makes the pool refuse new calls on a connection's routes whose Generation is less than below. Calls in progress may
// finish.
func (p *Pool) Retire(connectionID string, below int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.minGeneration[connectionID] = max(p.minGeneration[connectionID], below)
	for key, slot := range p.slots {
		if key.connectionID == connectionID && slot.route.Generation < below {
			slot.drain()
			delete(p.slots, key)
		}
	}
}

// Drop closes one owner's session once its calls have finished. The next call opens a new one.
func (p *Pool) Drop(connectionID, owner string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, place := range p.slots {
		if key.connectionID == connectionID && key.owner == owner {
			place.drain()
			delete(p.slots, key)
		}
	}
}

// Close cancels every call and returns once every child process has exited.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop(fault.New(fault.ConnectionUnavailable, "the server is shutting down"))
	p.mu.Unlock()
	p.sessions.Wait()
	p.web.pooled.CloseIdleConnections()
}

// acquire returns the route's session, ready for use. The caller releases it.
func (p *Pool) acquire(ctx context.Context, route connector.Route, skipBackOff bool) (*session, error) {
	s, err := p.reserve(route, skipBackOff)
	if err != nil {
		return nil, err
	}
	select {
	case <-s.ready:
		err = s.openErr
	case <-ctx.Done():
		err = interruption(ctx)
	}
	if err == nil && p.isRetired(route) {
		err = errRetired
	}
	if err != nil {
		s.release()
		return nil, err
	}
	return s, nil
}

var errRetired = fault.New(fault.ConnectionUnavailable, "the connection was changed or removed just now; try again")

// isRetired reports whether the route has been retired, as may happen while its session is starting.
func (p *Pool) isRetired(route connector.Route) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return route.Generation < p.minGeneration[route.ConnectionID]
}

func (p *Pool) reserve(route connector.Route, skipBackOff bool) (*session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := keyOf(route)
	place := p.slots[key]
	switch {
	case p.ctx.Err() != nil:
		return nil, interruption(p.ctx)
	case route.Generation < p.minGeneration[route.ConnectionID], place != nil && route.Generation < place.route.Generation:
		return nil, errRetired
	case place == nil || !sameSession(place.route, route):
		if place != nil {
			place.drain()
		}
		place = &slot{route: route}
		place.route.Settings, place.route.Headers = maps.Clone(route.Settings), nil
		p.slots[key] = place
	}
	if place.current == nil {
		if wait := time.Until(place.notBefore); wait > 0 && !skipBackOff {
			return nil, fault.New(fault.From(place.lastFailure).Code, "%w; the next start is in %s",
				place.lastFailure, wait.Truncate(time.Second)+time.Second)
		}
		place.current, place.notBefore = p.startSession(place, route), time.Time{}
	}
	place.current.users++
	place.current.run.Store(route.Run)
	return place.current, nil
}

func sameSession(a, b connector.Route) bool {
	return a.Generation == b.Generation && a.Since == b.Since && a.Transport == b.Transport && a.URL == b.URL &&
		a.OpenAPIDigest == b.OpenAPIDigest && a.OpenAPIURL == b.OpenAPIURL && maps.Equal(a.Settings, b.Settings)
}

// drain detaches the slot's session, which stops when its last call ends. The caller holds the pool's lock.
func (s *slot) drain() {
	if old := s.current; old != nil {
		s.current = nil
		if old.users == 0 {
			old.stop(errStopped)
		}
	}
}

// failed records a session's failure. After the first failure a new session may start at once. Each further failure doubles
// the back-off, up to a maximum.
func (s *slot) failed(err error, t timing) {
	s.failures++
	if s.failures > 1 {
		s.notBefore = time.Now().Add(min(t.backOff<<min(s.failures-2, 10), t.maxBackOff))
	}
	s.lastFailure = err
}
