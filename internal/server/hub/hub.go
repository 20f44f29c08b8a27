// Package hub is the server's end of the runner link. It sends runs to runners, and passes their messages to the services in
// control. All its lasting state is in the database.
package hub

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/belay/belay/internal/awake"
	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/authority"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/wire"
)

const (
	// minSilence is the shortest idle timeout of a link, however short the lease is.
	minSilence = 10 * time.Second
	leaveLimit = 5 * time.Second
)

// Hub serves runners.
type Hub struct {
	Store     *store.Store
	Runs      *run.Service
	Fleet     *fleet.Service
	Review    *review.Service
	Pulls     *pull.Service
	Authority *authority.Authority
	Assets    *asset.Service
	Content   *blob.Content
	// ServerURL is where agents reach the API. A remote runner replaces it with the URL that it connected to.
	ServerURL string
	// Grace is how long a stopping server keeps a link open for tool calls in progress.
	Grace time.Duration
	Log   *slog.Logger

	// serving is read-locked by each call of Serve, so that Wait can wait for all links to close.
	serving   sync.RWMutex
	terminals terminals
}

// Serve handles a runner's messages until the link closes or ctx ends. A tool call keeps running after its link closes,
// since the runner asks for the result again once it has reconnected.
func (h *Hub) Serve(ctx context.Context, access fleet.Access, link wire.Link) {
	h.serving.RLock()
	defer h.serving.RUnlock()
	var calling sync.RWMutex
	stopping := ctx
	ctx, release := withGrace(stopping, h.Grace, &calling)
	defer release()
	linked, unlink := context.WithCancel(ctx)
	s := &session{
		Hub: h, stopping: stopping, access: access, peer: wire.NewPeer(link),
		calls: map[uint64]context.CancelFunc{}, files: map[string]func() (map[string]bool, error){},
	}
	silence := max(h.Runs.Lease, minSilence)
	quiet := awake.AfterFunc(silence, s.peer.Close)
	defer quiet.Stop()
	var working sync.WaitGroup
	defer working.Wait()
	err := s.peer.Serve(linked, func(m wire.Message) {
		quiet.Reset(silence)
		if m.Cancel != nil {
			s.endCall(m.Cancel.Request)
			return
		}
		within, wanted, answered := linked, linked, func() {}
		if m.ToolCall != nil {
			if stopping.Err() != nil || !calling.TryRLock() {
				return // the runner will retry on another server
			}
			wanted, answered = s.beginCall(ctx, m.ID), calling.RUnlock
			within = authority.WithWaiter(ctx, authority.Waiter{Context: wanted, Notify: s.relayOf(linked, m.ToolCall)})
		}
		working.Go(func() {
			defer answered()
			defer s.endCall(m.ID)
			reply, err := s.answer(within, m)
			if err != nil {
				reply = wire.Message{Error: s.failure(wanted, err)}
			}
			// Once the link is closing, send no reply: the failure may be due to the shutdown, and the runner will retry.
			if linked.Err() == nil && s.peer.Reply(linked, m, reply) == nil && reply.Welcome != nil {
				s.supply(linked, m.Hello.Once)
			}
		})
	})
	unlink()
	if !errors.Is(err, wire.ErrClosed) && ctx.Err() == nil {
		h.Log.Warn("closed a runner's link", "runner", access.RunnerID, "error", err)
	}
	if registered := s.link.Load(); registered != nil {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveLimit)
		defer cancel()
		_ = h.Fleet.Leave(leaving, registered) // at worst the runner counts as online for one more lease period
	}
}

// withGrace returns a context that is cancelled some time after ctx ends: as soon as busy can be locked, or after grace at
// the latest.
func withGrace(ctx context.Context, grace time.Duration, busy sync.Locker) (_ context.Context, release func()) {
	lasting, end := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() {
		defer time.AfterFunc(grace, end).Stop()
		busy.Lock()
		defer busy.Unlock()
		end()
	})
	return lasting, func() { forget(); end() }
}

// Wait returns once no link is being served.
func (h *Hub) Wait() {
	h.serving.Lock()
	defer h.serving.Unlock()
}

func (s *session) failure(ctx context.Context, err error) *fault.Error {
	s.Store.NoteDiskFull(err)
	return control.PublicError(ctx, s.Log, err, "a runner's request failed", "runner", s.access.RunnerID)
}
