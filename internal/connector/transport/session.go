package transport

import (
	"context"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

// service lists and calls a connection's tools over one transport.
type service interface {
	list(ctx context.Context, route connector.Route) (*connector.Catalog, error)
	call(ctx context.Context, route connector.Route, call connector.Call) (connector.Result, error)
	// wait is called after the session has ended, and returns once the service's process and goroutines are gone.
	wait()
}

// session is one child process from start to exit, or one session with a remote service.
type session struct {
	pool *Pool
	slot *slot
	name string
	// run is that of the latest call, whose link to the runner is the newest.
	run atomic.Pointer[connector.Run]
	// ctx ends with the session, and its cause says why.
	ctx  context.Context
	stop context.CancelCauseFunc

	// ready is closed once service or openErr is set.
	ready   chan struct{}
	service service
	openErr error

	// The pool's lock guards these.
	users    int
	lastUsed time.Time

	answered atomic.Bool
	// changes counts the service's announcements of new tools.
	changes atomic.Int64
	listed  atomic.Pointer[listing]
	// lister is a semaphore, so that only one caller lists the tools at a time.
	lister chan struct{}
}

type listing struct {
	catalog *connector.Catalog
	at      time.Time
	changes int64
}

var errStopped = fault.New(fault.ConnectionUnavailable, "the connection's session has ended; try again")

// startSession is called with the pool's lock held.
func (p *Pool) startSession(place *slot, route connector.Route) *session {
	s := &session{pool: p, slot: place, name: strings.ToLower(rand.Text()[:10]), ready: make(chan struct{}), lister: make(chan struct{}, 1)}
	s.ctx, s.stop = context.WithCancelCause(p.ctx)
	p.sessions.Go(func() {
		ctx, cancel := s.bound(context.Background(), p.timing.start)
		s.service, s.openErr = s.open(ctx, route)
		cancel()
		if s.openErr != nil {
			s.fail(s.openErr)
		}
		close(s.ready)
		if route.Run != nil {
			s.endWithRun(route.Run)
		} else {
			s.endWhenIdle()
		}
		if s.service != nil {
			s.service.wait()
		}
		s.forgetState(route)
	})
	return s
}

// open starts the service. It may return a service together with an error, so that the caller can wait for a partly started
// service to shut down.
func (s *session) open(ctx context.Context, route connector.Route) (service, error) {
	local := route.Transport == connector.LocalStdio || route.Transport == connector.CLI
	if local && route.Program == nil {
		return nil, fault.New(fault.ConnectionUnavailable, "the connection has no connector to start")
	}
	switch route.Transport {
	case connector.LocalStdio:
		return openChild(ctx, s, route)
	case connector.MCPRemote:
		return openRemote(ctx, s, route)
	case connector.CLI:
		return &commands{session: s}, nil
	case connector.RESTAPI:
		return &rest{web: s.pool.web}, nil
	}
	return nil, fault.New(fault.ConnectionUnavailable, "the transport %q is unknown", route.Transport)
}

func (s *session) endWhenIdle() {
	timer := time.NewTimer(s.pool.idle)
	defer timer.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-timer.C:
		}
		s.pool.mu.Lock()
		left := s.pool.idle - time.Since(s.lastUsed)
		if s.users > 0 {
			left = s.pool.idle
		} else if left <= 0 && s.slot.current == s {
			s.slot.failures = 0
			s.slot.drain()
		}
		s.pool.mu.Unlock()
		timer.Reset(left)
	}
}

func (s *session) release() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.lastUsed = time.Now()
	s.users--
	if s.users == 0 && s.slot.current != s {
		s.stop(errStopped)
	}
}

// replace makes later calls open a new session.
func (s *session) replace() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.slot.current == s {
		s.slot.drain()
	}
}

// fail ends the session and its calls with err, unless it has ended already.
func (s *session) fail(err error) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	s.stop(err)
	if s.slot.current != s {
		return
	}
	s.slot.current = nil
	if route := s.slot.route; route.Transport == connector.LocalStdio {
		if s.answered.Load() {
			s.slot.failures = 0
		}
		s.slot.failed(err, s.pool.timing)
		// Log only the code, since the error's text may hold a secret.
		s.pool.log.Warn("a connector failed", "connection", route.ConnectionID, "code", fault.From(err).Code, "failures", s.slot.failures)
	}
}

// bound returns a context that is also cancelled when the session ends or the limit has passed.
func (s *session) bound(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if s.ctx.Err() != nil {
		cancel(context.Cause(s.ctx))
	}
	detach := context.AfterFunc(s.ctx, func() { cancel(context.Cause(s.ctx)) })
	timer := time.AfterFunc(limit, func() {
		cancel(fault.New(fault.ConnectionTimeout, "the service did not answer within %s", limit))
	})
	return ctx, func() { timer.Stop(); detach(); cancel(nil) }
}

func (s *session) catalog(ctx context.Context, route connector.Route, fresh bool) (*connector.Catalog, error) {
	if known := s.knownCatalog(); known != nil && !fresh {
		return known, nil
	}
	ctx, cancel := s.bound(ctx, s.pool.timing.start)
	defer cancel()
	select {
	case s.lister <- struct{}{}:
		defer func() { <-s.lister }()
	case <-ctx.Done():
		return nil, interruption(ctx)
	}
	if known := s.knownCatalog(); known != nil && !fresh {
		return known, nil
	}
	// Read the counter before listing, so that a change during the listing causes another listing.
	changes := s.changes.Load()
	catalog, err := s.service.list(ctx, route)
	if err != nil {
		return nil, err
	}
	s.listed.Store(&listing{catalog: catalog, at: time.Now(), changes: changes})
	return catalog, nil
}

func (s *session) knownCatalog() *connector.Catalog {
	if l := s.listed.Load(); l != nil && l.changes == s.changes.Load() && time.Since(l.at) < s.pool.timing.catalogAge {
		return l.catalog
	}
	return nil
}
