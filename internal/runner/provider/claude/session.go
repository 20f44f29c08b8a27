package claude

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/stdio"
)

// session is one thread in one Claude Code process.
type session struct {
	run        *provider.Run
	signIn     provider.SignIn
	threadID   string
	skills     []string
	repository repositoryConfig
	conn       *stdio.Conn
	started    bool

	version    atomic.Value
	steering   provider.Steering
	background background
	// prompting is held while a turn's prompt is sent, so that a steered message cannot be sent before it.
	prompting sync.Mutex
	// outcomes receives the result of each turn.
	outcomes chan error
	closing  sync.Once

	// The remaining fields are used only by the goroutine that reads the program's output.
	meter   meter
	failure failureDetails
	// calls holds the agent's own tool calls that await their results.
	calls map[string]call
	// failedServers are the MCP servers whose failure has been reported.
	failedServers map[string]bool
}

func newSession(run *provider.Run, signIn provider.SignIn, threadID string) *session {
	s := &session{
		run: run, signIn: signIn, threadID: threadID, outcomes: make(chan error, 1), calls: map[string]call{},
		background: background{changed: make(chan struct{}, 1)}, failedServers: map[string]bool{},
		meter: meter{run: run, threadID: threadID, base: run.Resume.Spent},
	}
	s.conn = stdio.NewConn(run, stdio.Protocol{Name: Program().Title, Handle: s.handle, Needed: isNeeded})
	return s
}

// Version implements provider.Session. It is empty until the first turn, in which Claude Code reports it.
func (s *session) Version() string {
	version, _ := s.version.Load().(string)
	return version
}

// Turn implements provider.Session.
func (s *session) Turn(ctx context.Context, prompt string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	images, err := s.run.TakeImages()
	if err != nil {
		return err
	}
	defer s.steering.End()
	s.prompting.Lock()
	s.steering.Begin()
	// A turn that a background task has started may end before Claude Code takes the prompt.
	var id string
	if s.background.wasUsed() {
		id, _, _ = s.steering.Add() // the turn has just begun
		select {
		case <-s.outcomes:
		default:
		}
	}
	err = s.conn.Send(ctx, newUserMessage(id, prompt, images...))
	s.prompting.Unlock()
	if err != nil {
		return err
	}
	windDown, cancel := stdio.WindDown(ctx)
	defer cancel()
	outcome, err := stdio.Receive(ctx, s.conn, s.outcomes)
	if err == nil && outcome == nil {
		outcome, err = s.awaitBackground(ctx)
	}
	if err == nil || ctx.Err() == nil {
		return cmp.Or(err, outcome)
	}
	// ctx has ended. Interrupt the turn and wait for its result, which reports its cost.
	s.steering.End()
	if err = s.conn.Send(windDown, interruptRequest); err == nil {
		_, err = stdio.Receive(windDown, s.conn, s.outcomes)
	}
	if err != nil {
		s.awaitRefresh()
		// The interrupt failed, so stop the process rather than let it work unsupervised.
		s.conn.Stop()
	}
	return context.Cause(ctx)
}

// Steer implements provider.Steerer. Claude Code echoes a message when it hands it to the model.
func (s *session) Steer(ctx context.Context, text string) error {
	s.prompting.Lock()
	id, result, err := s.steering.Add()
	s.prompting.Unlock()
	if err != nil {
		return err
	}
	if err := s.conn.Send(ctx, newUserMessage(id, text)); err != nil {
		s.steering.Resolve(id, err)
	}
	outcome, err := stdio.Receive(ctx, s.conn, result)
	return cmp.Or(err, outcome)
}

func (s *session) endTurn(outcome error) {
	select {
	case s.outcomes <- outcome:
	default:
	}
}

// Close implements provider.Session.
func (s *session) Close() {
	s.closing.Do(func() {
		if s.started {
			s.awaitRefresh()
		}
		s.conn.Close()
		if !s.run.Preconfigured() {
			// Claude Code's shell snapshots may contain secrets. If the removal fails, the next run tries again and reports it.
			_ = s.run.RemoveFolder(homeName)
		}
	})
}
