package codex

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/internal/runner/provider"
)

// interruptGrace is how long a turn gets to wind down and report its usage.
const interruptGrace = 2 * time.Second

// session is one thread in one Codex process.
type session struct {
	run      *provider.Run
	home     codexHome
	conn     *conn
	version  string
	threadID string

	// alive ends when the session closes.
	alive   context.Context
	end     context.CancelFunc
	calls   sync.WaitGroup
	closing sync.Once
	// usage holds each thread's total. Only the connection's reader uses it.
	usage map[string]tokenCounts

	mu sync.Mutex
	// turn is nil between turns.
	turn *turn
	// resetAt is when the vendor last said that a spent quota returns.
	resetAt time.Time
}

// turn is the turn under way.
type turn struct {
	threadID string
	// ctx governs the turn's tool calls.
	ctx       context.Context
	completed chan turnState
}

func newSession(ctx context.Context, run *provider.Run, home codexHome) *session {
	s := &session{run: run, home: home, usage: map[string]tokenCounts{}}
	s.alive, s.end = context.WithCancel(context.WithoutCancel(ctx))
	s.conn = &conn{handle: s.handle, skipped: s.emitError}
	return s
}

// Version implements provider.Session.
func (s *session) Version() string { return s.version }

// Turn implements provider.Session.
func (s *session) Turn(ctx context.Context, prompt string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	current := &turn{threadID: s.threadID, ctx: ctx, completed: make(chan turnState, 1)}
	s.setTurn(current)
	defer s.setTurn(nil)

	// A turn that was asked for must be interrupted by its id, so its start is awaited past ctx.
	windDown, cancel := withGrace(ctx, interruptGrace)
	defer cancel()
	var started turnStartResult
	err := s.conn.call(windDown, "turn/start", turnStartParams{ThreadID: s.threadID, Input: []textPart{{"text", prompt}}}, &started)
	if err == nil {
		var state turnState
		if state, err = receive(ctx, s.conn, current.completed); err == nil {
			return s.outcome(state)
		}
	}
	if ctx.Err() == nil {
		return err
	}
	if started.Turn.ID == "" || s.interrupt(windDown, current, started.Turn.ID) != nil {
		// The agent must not work on unwatched.
		s.conn.process.Stop()
	}
	return context.Cause(ctx)
}

func (s *session) interrupt(ctx context.Context, current *turn, turnID string) error {
	// Codex refuses if the turn has just ended, and then its end is on the way all the same.
	_ = s.conn.call(ctx, "turn/interrupt", turnInterruptParams{ThreadID: s.threadID, TurnID: turnID}, nil)
	_, err := receive(ctx, s.conn, current.completed)
	return err
}

func (s *session) outcome(state turnState) error {
	switch {
	case state.Status == "completed":
		return nil
	case state.Error != nil:
		s.mu.Lock()
		defer s.mu.Unlock()
		return state.Error.explain(s.home, s.resetAt)
	default:
		return errors.New("the turn ended as " + oneLine(state.Status) + " and Codex gave no reason; run it again")
	}
}

// Close implements provider.Session.
func (s *session) Close() {
	s.closing.Do(func() {
		s.end()
		s.conn.close()
		s.calls.Wait()
		if !s.home.hosts {
			// Codex's logs may hold secrets. If this fails, the next run tries again and reports it.
			_ = removeHome(s.run.Home)
		}
	})
}

func (s *session) setTurn(current *turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn = current
}

func (s *session) currentTurn() *turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.turn
}

// withGrace returns a context that ends a while after ctx does.
func withGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return extended, func() {
		stop()
		cancel()
	}
}
