package capture

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"
)

// pieceBytes is large so that the two goroutines seldom have to meet.
const pieceBytes = 512 << 10

var (
	errStalled     = errors.New("the response stalled")
	errWrongLength = errors.New("the response is not of its declared length")
)

// boundedReader gives up on a source that stalls, outlasts its context or belies its declared length.
// A Read cannot be interrupted, so the source is read by a goroutine of its own, through a pipe.
type boundedReader struct {
	pipe           *io.PipeReader
	pieces         *bufio.Reader
	stall          time.Duration
	stalled        *time.Timer
	forget         func() bool
	declared, read int64
}

func newBoundedReader(ctx context.Context, source io.Reader, declared int64, stall time.Duration) *boundedReader {
	size := pieceBytes
	if declared > 0 {
		size = int(min(declared, pieceBytes))
	}
	pipe, feed := io.Pipe()
	go func() {
		// The source's own WriteTo is hidden, since an empty write would pass for progress.
		_, err := io.CopyBuffer(feed, struct{ io.Reader }{source}, make([]byte, size))
		_ = feed.CloseWithError(err)
	}()
	return &boundedReader{
		pipe: pipe, pieces: bufio.NewReaderSize(pipe, size), stall: stall, declared: declared,
		stalled: time.AfterFunc(stall, func() { _ = feed.CloseWithError(errStalled) }),
		forget:  context.AfterFunc(ctx, func() { _ = feed.CloseWithError(ctx.Err()) }),
	}
}

// Read counts only its own wait as a stall, and not the time that the blob store takes.
func (r *boundedReader) Read(p []byte) (int, error) {
	r.stalled.Reset(r.stall)
	n, err := r.pieces.Read(p)
	r.stalled.Stop()
	r.read += int64(n)
	if r.declared > 0 && (r.read > r.declared || errors.Is(err, io.EOF) && r.read < r.declared) {
		return 0, errWrongLength
	}
	return n, err
}

func (r *boundedReader) close() {
	r.stalled.Stop()
	r.forget()
	_ = r.pipe.Close()
}
