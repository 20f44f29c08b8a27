package codex

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/stdio"
	"github.com/belay/belay/internal/wire"
)

// session is one thread in one Codex process.
type session struct {
	run      *provider.Run
	home     codexHome
	conn     *stdio.RPC
	version  string
	steering provider.Steering
	closing  sync.Once
	// telling counts the replies to questions that are being steered into a turn.
	telling sync.WaitGroup
	// relay is nil unless Codex signs in with a login file.
	relay *refreshRelay

	subAgents subAgents

	// totals holds each thread's cumulative usage, spent this run's usage, and problems those of the repository's that have
	// been reported. Only the goroutine that reads Codex's output uses them.
	problems map[string]bool
	totals   map[string]wire.Usage
	spent    wire.Usage

	mu sync.Mutex
	// threadID and model do not change once the session is open.
	threadID, model string
	// turn is nil between turns.
	turn *turn
	// resetAt is when the exhausted quota resets, according to the vendor's latest report.
	resetAt time.Time
}

// turn is the turn under way.
type turn struct {
	threadID string
	// ctx is the parent context of the turn's tool calls.
	ctx       context.Context
	completed chan turnState
	// id may be read once started is closed. It is empty if the turn did not start.
	id      string
	started chan struct{}
}

func newSession(run *provider.Run, home codexHome) *session {
	s := &session{run: run, home: home, totals: map[string]wire.Usage{run.Resume.ID: run.Resume.Spent}, problems: map[string]bool{}}
	s.subAgents.working, s.subAgents.rested = map[string]bool{}, make(chan struct{}, 1)
	s.conn = stdio.NewRPC(run, stdio.Peer{
		Name:     Program().Title,
		Handle:   s.handle,
		Optional: func(method string) bool { return method != methodTurnCompleted && method != methodToolCall },
	})
	return s
}

// Version implements provider.Session.
func (s *session) Version() string { return s.version }

func (s *session) takeTurn(ctx context.Context, prompt string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	input := []inputPart{{Type: "text", Text: prompt}}
	for _, image := range s.run.Images {
		input = append(input, inputPart{Type: "localImage", Path: image.Path})
	}
	s.run.Images = nil
	current := &turn{threadID: s.threadID, ctx: ctx, completed: make(chan turnState, 1), started: make(chan struct{})}
	s.steering.Begin()
	defer s.steering.End()
	s.setTurn(current)
	defer s.setTurn(nil)

	// Interrupting a turn requires its id, so wait for the reply to turn/start even if ctx ends meanwhile.
	windDown, cancel := stdio.WindDown(ctx)
	defer cancel()
	var started turnStartResult
	err := s.conn.Call(windDown, "turn/start", turnStartParams{ThreadID: s.threadID, Input: input}, &started)
	current.id = started.Turn.ID
	close(current.started)
	if err == nil {
		var state turnState
		if state, err = stdio.Receive(ctx, s.conn.Conn, current.completed); err == nil {
			return s.outcome(state)
		}
	}
	if refusal, refused := errors.AsType[*stdio.Error](err); refused && bytes.Contains(refusal.Data, []byte("input_too_large")) {
		return fmt.Errorf("%w (%s)", provider.ErrTooLong, proc.OneLine(refusal.Message))
	}
	if ctx.Err() == nil {
		return err
	}
	if started.Turn.ID == "" || s.interrupt(windDown, current, started.Turn.ID) != nil {
		// The turn could not be interrupted, so stop the process rather than let it work unsupervised.
		s.conn.Stop()
	}
	return context.Cause(ctx)
}

// Steer implements provider.Steerer. Codex shows a message as an item when it hands it to the model.
func (s *session) Steer(ctx context.Context, text string) error {
	current := s.currentTurn()
	if current == nil {
		return provider.ErrNotSteered
	}
	if _, err := stdio.Receive(ctx, s.conn.Conn, current.started); err != nil {
		return err
	}
	id, result, err := s.steering.Add()
	if err != nil {
		return err
	}
	params := turnSteerParams{turnStartParams{ThreadID: current.threadID, Input: []inputPart{{Type: "text", Text: text}}}, current.id, id}
	if err := s.conn.Call(ctx, "turn/steer", params, nil); err != nil {
		s.steering.Resolve(id, err)
	}
	outcome, err := stdio.Receive(ctx, s.conn.Conn, result)
	return cmp.Or(err, outcome)
}

func (s *session) interrupt(ctx context.Context, current *turn, turnID string) error {
	// Ignore the error: Codex rejects the request if the turn has just ended, and turn/completed arrives either way.
	_ = s.conn.Call(ctx, "turn/interrupt", turnInterruptParams{ThreadID: s.threadID, TurnID: turnID}, nil)
	_, err := stdio.Receive(ctx, s.conn.Conn, current.completed)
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
		return errors.New("the turn ended as " + proc.OneLine(state.Status) + " and Codex gave no reason; run it again")
	}
}

// Close implements provider.Session.
func (s *session) Close() {
	s.closing.Do(func() {
		s.conn.Close()
		s.telling.Wait()
		if s.relay != nil {
			s.relay.close()
		}
		if !s.home.isHostHome {
			// Codex's logs may hold secrets. If this fails, the next run tries again and reports it.
			_ = s.run.RemoveFolder(homeName)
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
