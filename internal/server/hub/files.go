package hub

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/control/authority"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

const chunkTimeout = 30 * time.Second

// Files lets a tool call read files from its run's workspace. It requests them from the runner, over the link on which the
// call arrived.
type Files struct{}

// caller is a context value: the runner that made the current tool call.
type caller struct {
	peer  *wire.Peer
	lease wire.Lease
}

type callerKey struct{}

func (s *session) asCaller(ctx context.Context, lease wire.Lease) context.Context {
	return context.WithValue(ctx, callerKey{}, caller{s.peer, lease})
}

// ReadFile asks for one chunk of the calling run's file.
func (Files) ReadFile(ctx context.Context, request wire.ReadFile) (wire.FileChunk, error) {
	from, linked := ctx.Value(callerKey{}).(caller)
	if !linked {
		return wire.FileChunk{}, errors.New("a workspace file was asked for outside a runner's tool call")
	}
	ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	ctx, done := authority.WaiterContext(ctx)
	defer done()
	request.Lease = from.lease
	reply, err := from.peer.Call(ctx, wire.Message{ReadFile: &request})
	if refusal, refused := errors.AsType[*fault.Error](err); refused {
		return wire.FileChunk{}, refusal
	}
	if err != nil || reply.FileChunk == nil {
		return wire.FileChunk{}, fault.New(fault.Unavailable, "the runner did not send the file; repeat the call")
	}
	return *reply.FileChunk, nil
}
