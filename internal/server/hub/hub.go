// Package hub is the server's end of the runner link. It gives runs to runners and passes what they
// send to the rules. It keeps nothing that the database does not.
package hub

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/belay/belay/internal/control/authority"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/wire"
)

// Hub serves runners.
type Hub struct {
	Store     *store.Store
	Runs      *run.Service
	Authority *authority.Authority
	// ServerURL is where agents reach the API.
	ServerURL string
	Log       *slog.Logger
}

// Serve talks to the runner on link until the link or ctx ends.
func (h *Hub) Serve(ctx context.Context, runnerID string, link wire.Link) error {
	ctx, cancel := context.WithCancel(ctx)
	s := &session{Hub: h, runnerID: runnerID, peer: wire.NewPeer(link)}
	var working sync.WaitGroup
	err := s.peer.Serve(ctx, func(m wire.Message) {
		if m.Drain != nil {
			s.draining.Store(true)
			return
		}
		working.Go(func() {
			reply, err := s.answer(ctx, m)
			if err != nil {
				reply = wire.Message{Error: s.failure(ctx, err)}
			}
			if s.peer.Reply(ctx, m, reply) == nil && reply.Welcome != nil {
				s.supply(ctx, m.Hello.MaxRuns)
			}
		})
	})
	cancel()
	working.Wait()
	if errors.Is(err, wire.ErrClosed) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (s *session) failure(ctx context.Context, err error) *fault.Error {
	failure := fault.From(err)
	if failure.Code == fault.Internal && ctx.Err() == nil {
		s.Log.Error("a runner's request failed", "runner", s.runnerID, "error", err)
	}
	return failure
}
