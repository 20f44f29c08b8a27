package runner

import (
	"context"
	"errors"
	"io"

	"github.com/belay/belay/internal/wire"
)

type runKey struct{}

// HubFiles is the bundle.Source of a runner that has no blob store. It downloads each file from the hub, using the
// lease of the run in ctx. The bundle cache verifies the content.
type HubFiles struct{}

// Open reads content by its SHA-256.
func (HubFiles) Open(ctx context.Context, digest string) (io.ReadCloser, error) {
	r, inRun := ctx.Value(runKey{}).(*run)
	if !inRun {
		return nil, errors.New("a bundle's file was asked for outside a run")
	}
	return io.NopCloser(&fetcher{ctx: ctx, hub: r.hub, next: wire.Fetch{Lease: r.start.Lease, Digest: digest}}), nil
}

// fetcher is an io.Reader that downloads a file from the hub in chunks.
type fetcher struct {
	ctx    context.Context
	hub    *hubSession
	next   wire.Fetch
	unread []byte
	last   bool
}

func (f *fetcher) Read(p []byte) (int, error) {
	for len(f.unread) == 0 {
		if f.last {
			return 0, io.EOF
		}
		reply, err := f.hub.callWithRetry(f.ctx, wire.Message{Fetch: new(f.next)})
		if err != nil {
			return 0, err
		}
		if reply.Fetched == nil {
			return 0, errors.New("the server did not send the file")
		}
		f.unread, f.last = reply.Fetched.Data, len(reply.Fetched.Data) < wire.FileChunkBytes
		f.next.Offset += int64(len(f.unread))
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}
