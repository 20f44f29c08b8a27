package capture

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"
)

// bufferBytes is the size of boundedReader's buffers. It is large so that its two goroutines rarely have to synchronize.
const bufferBytes = 512 << 10

var (
	errStalled     = errors.New("the response stalled")
	errWrongLength = errors.New("the response is not of its declared length")
)

// boundedReader fails if its source stalls, its context ends, or the source's length is not the declared one. A Read cannot
// be interrupted, so a separate goroutine copies the source into a pipe, which can be closed.
type boundedReader struct {
	pipe           *io.PipeReader
	buffered       *bufio.Reader
	stall          time.Duration
	stallTimer     *time.Timer
	stopAfterFunc  func() bool
	declared, read int64
}

func newBoundedReader(ctx context.Context, source io.Reader, declared int64, stall time.Duration) *boundedReader {
	size := bufferBytes
	if declared > 0 {
		size = int(min(declared, bufferBytes))
	}
	pipe, feed := io.Pipe()
	go func() {
		// The wrapper hides the source's WriteTo method, whose empty writes would count as progress and reset the stall timer.
		_, err := io.CopyBuffer(feed, struct{ io.Reader }{source}, make([]byte, size))
		_ = feed.CloseWithError(err)
	}()
	return &boundedReader{
		pipe: pipe, buffered: bufio.NewReaderSize(pipe, size), stall: stall, declared: declared,
		stallTimer:    time.AfterFunc(stall, func() { _ = feed.CloseWithError(errStalled) }),
		stopAfterFunc: context.AfterFunc(ctx, func() { _ = feed.CloseWithError(ctx.Err()) }),
	}
}

// Read runs the stall timer only while it waits for the source, so a slow blob store between reads does not count as a stall.
func (r *boundedReader) Read(p []byte) (int, error) {
	r.stallTimer.Reset(r.stall)
	n, err := r.buffered.Read(p)
	r.stallTimer.Stop()
	r.read += int64(n)
	if r.declared > 0 && (r.read > r.declared || errors.Is(err, io.EOF) && r.read < r.declared) {
		return 0, errWrongLength
	}
	return n, err
}

func (r *boundedReader) close() {
	r.stallTimer.Stop()
	r.stopAfterFunc()
	_ = r.pipe.Close()
}
