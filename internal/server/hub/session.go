package hub

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

// session is the server's state for one connection of a runner.
type session struct {
	*Hub
	// stopping ends when the server begins to stop.
	stopping   context.Context
	access     fleet.Access
	peer       *wire.Peer
	registered atomic.Bool
	// heard is when the runner last reported its clock, in a hello message or a lease renewal.
	heard atomic.Pointer[time.Time]
	// clock is the most recent clock reading that the runner reported.
	clock atomic.Int64
	// link is set once the hello is accepted.
	link atomic.Pointer[fleet.HostSession]

	// claiming is held while runs are claimed and sent.
	claiming sync.Mutex
	draining bool

	mu sync.Mutex
	// calls holds the cancel function of each tool call in progress, by request id.
	calls map[uint64]context.CancelFunc
	// jobs counts the runner's unanswered jobs, by issue id.
	jobs map[string]int
	// files caches, for each live run, the digests of the files that it may fetch.
	files map[string]func() (map[string]bool, error)
}

func (s *session) answer(ctx context.Context, m wire.Message) (reply wire.Message, err error) {
	if m.Hello != nil {
		reply.Welcome, err = s.welcome(ctx, *m.Hello)
		return reply, err
	}
	link := s.link.Load()
	if link == nil {
		return reply, fault.New(fault.Invalid, "the link must open with hello")
	}
	if lease := leaseIn(m); lease != nil {
		if err := run.RequireLease(ctx, s.Store.Queries, link.Holder, *lease); err != nil {
			return reply, err
		}
	}
	switch {
	case m.Renew != nil:
		s.noteClock(m.Renew.Clock)
		reply.Renewed = &wire.Renewed{}
		*reply.Renewed, err = s.Runs.Renew(ctx, link, *m.Renew)
	case m.Drain != nil:
		s.claiming.Lock()
		defer s.claiming.Unlock()
		s.draining, reply.Drained = true, &wire.Drained{}
		err = s.Fleet.Drain(ctx, link)
	case m.Events != nil:
		reply.Ack = &wire.Ack{}
		*reply.Ack, err = s.Runs.Append(ctx, link.Holder, *m.Events)
		if err == nil {
			err = s.Runs.NotifyOfLateWork(ctx, *m.Events)
		}
	case m.ToolCall != nil:
		reply.ToolResult = &wire.ToolResult{}
		*reply.ToolResult, err = s.Authority.Call(s.asCaller(ctx, m.ToolCall.Lease), link.Holder, *m.ToolCall)
	case m.TurnEnd != nil:
		reply.NextStep = &wire.NextStep{}
		*reply.NextStep, err = s.Runs.NextStep(ctx, *m.TurnEnd)
	case m.Edit != nil:
		reply.EditKept = &wire.EditSaved{}
		*reply.EditKept, err = s.Runs.SaveEdit(ctx, *m.Edit)
	case m.Fetch != nil:
		reply.Fetched = &wire.Fetched{}
		reply.Fetched.Data, err = s.fetch(ctx, *m.Fetch)
	case m.Holdings != nil:
		reply.HeldIssues = &wire.IssueStates{}
		if len(m.Holdings.IssueIDs)+len(m.Holdings.News) == 0 {
			reply.HeldIssues.Revision, err = audit.Revision(ctx, s.Store.Queries, link.CompanyID)
		} else {
			reply.HeldIssues.Issues, err = s.Review.Holdings(ctx, link, *m.Holdings)
		}
	case m.ListFolder != nil:
		reply.Folder = &wire.Folder{}
		*reply.Folder, err = s.Assets.Folder(ctx, m.ListFolder.RunID)
	case m.SaveFolder != nil:
		reply.FolderSaved = &wire.FolderSaved{}
		err = s.saveFolder(ctx, *m.SaveFolder)
	case m.ListHosts != nil:
		reply.Hosts = &wire.Hosts{}
		reply.Hosts.Allowed, err = s.Runs.AllowedHosts(ctx, m.ListHosts.RunID)
	case m.ForgeRequest != nil:
		reply.ForgeAccess = &wire.ForgeAccess{}
		*reply.ForgeAccess, err = s.forgeAccess(ctx, link, m.ForgeRequest.IssueID)
	case m.ReadTerminal != nil:
		reply.TerminalFrame = &wire.TerminalFrame{}
		*reply.TerminalFrame, err = s.terminals.read(ctx, *m.ReadTerminal)
	case m.WriteTerminal != nil:
		reply.TerminalWritten = &wire.TerminalWritten{}
		err = s.terminals.write(ctx, *m.WriteTerminal)
	default:
		err = fault.New(fault.Invalid, "the server does not know this message; upgrade it")
	}
	return reply, err
}

// leaseIn returns the lease to check for a message, or nil. Its cases must be in the same order as the cases in answer. If
// a message has several fields set, the lease that is checked then belongs to the field that answer handles.
func leaseIn(m wire.Message) *wire.Lease {
	switch {
	case m.Events != nil, m.ToolCall != nil:
		return nil // their services check the lease, in a query that they make anyway
	case m.TurnEnd != nil:
		return &m.TurnEnd.Lease
	case m.Edit != nil:
		return &m.Edit.Lease
	case m.Fetch != nil:
		return &m.Fetch.Lease
	case m.ListFolder != nil:
		return &m.ListFolder.Lease
	case m.SaveFolder != nil:
		return &m.SaveFolder.Lease
	case m.ListHosts != nil:
		return &m.ListHosts.Lease
	case m.ReadTerminal != nil:
		return &m.ReadTerminal.Lease
	case m.WriteTerminal != nil:
		return &m.WriteTerminal.Lease
	}
	return nil
}

func (s *session) welcome(ctx context.Context, hello wire.Hello) (*wire.Welcome, error) {
	if hello.Version != wire.Version {
		return nil, fault.New(fault.Conflict, "the runner speaks version %d of the link and the server version %d; run the same belay on both",
			hello.Version, wire.Version)
	}
	if s.registered.Swap(true) {
		return nil, fault.New(fault.Invalid, "hello was sent twice")
	}
	link, err := s.Fleet.Register(ctx, s.access, hello, s.Runs.Lease)
	if err != nil {
		return nil, err
	}
	s.draining = hello.Draining
	s.noteClock(hello.Clock)
	s.link.Store(link)
	return &wire.Welcome{LeaseSeconds: int(s.Runs.Lease.Seconds())}, s.Runs.Reconcile(ctx, link, hello.Held)
}

// noteClock records the runner's clock reading and the time at which it arrived. The arrival is kept as wall-clock time,
// which advances while the machine sleeps. Otherwise a stale reading could look fresh, and a run could start with a lease
// that has already expired.
func (s *session) noteClock(clock int64) {
	s.clock.Store(clock)
	s.heard.Store(new(time.Now().Round(0)))
}

func (s *session) beginCall(ctx context.Context, request uint64) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, s.calls[request] = context.WithCancel(ctx)
	return ctx
}

func (s *session) endCall(request uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.calls[request]; cancel != nil {
		cancel()
		delete(s.calls, request)
	}
}

// relayOf returns a function that forwards a tool call's progress notifications to the runner, or nil if it wants none.
// Notifications are best effort.
func (s *session) relayOf(ctx context.Context, call *wire.ToolCall) func(string, json.RawMessage) {
	if !call.Watched {
		return nil
	}
	return func(method string, params json.RawMessage) {
		_ = s.peer.Send(ctx, wire.Message{Progress: &wire.Progress{Lease: call.Lease, CallID: call.CallID, Method: method, Params: params}})
	}
}
