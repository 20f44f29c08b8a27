package hub

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/wire"
)

// session is one connection of one runner.
type session struct {
	*Hub
	runnerID string
	peer     *wire.Peer
	greeted  atomic.Bool
	draining atomic.Bool
}

func (s *session) answer(ctx context.Context, m wire.Message) (reply wire.Message, err error) {
	if m.Hello != nil {
		reply.Welcome, err = s.welcome(ctx, *m.Hello)
		return reply, err
	}
	if !s.greeted.Load() {
		return reply, fault.New(fault.Invalid, "the link must open with hello")
	}
	switch {
	case m.Renew != nil:
		reply.Renewed = &wire.Renewed{}
		reply.Renewed.Lost, err = s.Runs.Renew(ctx, s.runnerID, m.Renew.Leases)
	case m.Events != nil:
		if err = s.Runs.RequireLease(ctx, s.runnerID, m.Events.Lease); err == nil {
			reply.Ack = &wire.Ack{}
			reply.Ack.Seq, err = s.Runs.Append(ctx, *m.Events)
		}
	case m.ToolCall != nil:
		if err = s.Runs.RequireLease(ctx, s.runnerID, m.ToolCall.Lease); err == nil {
			reply.ToolResult = &wire.ToolResult{}
			reply.ToolResult.Result, err = s.Authority.Call(s.asCaller(ctx, m.ToolCall.Lease), *m.ToolCall)
		}
	case m.TurnEnd != nil:
		if err = s.Runs.RequireLease(ctx, s.runnerID, m.TurnEnd.Lease); err == nil {
			reply.NextStep = &wire.NextStep{}
			*reply.NextStep, err = s.Runs.NextStep(ctx, *m.TurnEnd)
		}
	case m.Edit != nil:
		if err = s.Runs.RequireLease(ctx, s.runnerID, m.Edit.Lease); err == nil {
			reply.EditKept = &wire.EditKept{}
			*reply.EditKept, err = s.Runs.KeepEdit(ctx, *m.Edit)
		}
	default:
		err = fault.New(fault.Invalid, "the server does not know this message; upgrade it")
	}
	return reply, err
}

func (s *session) welcome(ctx context.Context, hello wire.Hello) (*wire.Welcome, error) {
	if hello.Version != wire.Version {
		return nil, fault.New(fault.Conflict, "the runner speaks version %d of the link and the server version %d; run the same belay on both", hello.Version, wire.Version)
	}
	if s.greeted.Swap(true) {
		return nil, fault.New(fault.Invalid, "hello was sent twice")
	}
	return &wire.Welcome{LeaseSeconds: int(s.Runs.Lease.Seconds())}, s.Runs.Reconcile(ctx, s.runnerID, hello.Held)
}

// supply keeps the runner's free places filled and passes on requests to stop, until ctx ends.
func (s *session) supply(ctx context.Context, maxRuns int) {
	changed, unsubscribe := s.Store.Subscribe(store.TopicRuns)
	defer unsubscribe()
	ticker := time.NewTicker(run.Recheck)
	defer ticker.Stop()
	for {
		if err := s.supplyOnce(ctx, maxRuns); err != nil && ctx.Err() == nil {
			s.Log.Error("cannot give runs to a runner", "runner", s.runnerID, "error", err)
		}
		select {
		case <-changed:
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *session) supplyOnce(ctx context.Context, maxRuns int) error {
	held, stops, err := s.Runs.Held(ctx, s.runnerID)
	if err != nil {
		return err
	}
	for _, stop := range stops {
		if err := s.peer.Send(ctx, wire.Message{Stop: &stop}); err != nil {
			return err
		}
	}
	if held >= maxRuns || s.draining.Load() {
		return nil
	}
	return s.Runs.Claim(ctx, s.runnerID, maxRuns-held, func(start *wire.Start) error {
		start.ServerURL = s.ServerURL
		return s.peer.Send(ctx, wire.Message{Start: start})
	})
}
