// Package stdio talks to an agent program that speaks JSON lines on its standard streams, in
// bounded memory whatever the program prints.
package stdio

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
)

const (
	// exitGrace is how long a program gets to exit by itself, which lets it finish rewriting a login.
	exitGrace = time.Second
	// interruptGrace is how long an interrupted turn gets to finish and report its usage.
	interruptGrace = 2 * time.Second
)

// Protocol says how to read one program's output.
type Protocol struct {
	// Name is the program's name in a sentence.
	Name string
	// Handle is called for each line, in order; the next line is not read until it returns. It must not retain the
	// slice. It returns false if the line is not a protocol message.
	Handle func(line []byte) bool
	// Needed is called with the start of a line that is too long to read. It reports whether the run would hang without
	// that message, in which case the connection fails instead of skipping the line.
	Needed func(start []byte) bool
}

// Conn is the connection to one process.
type Conn struct {
	run      *provider.Run
	protocol Protocol
	process  provider.Process
	stdin    *io.PipeWriter
	outbox   chan []byte

	// ended is closed once the process tree is gone and all its output is handled.
	ended chan struct{}
	// endReason may be read once ended is closed.
	endReason error
}

// NewConn makes a connection that Start then opens.
func NewConn(run *provider.Run, protocol Protocol) *Conn {
	return &Conn{run: run, protocol: protocol, outbox: make(chan []byte), ended: make(chan struct{})}
}

// Start launches the process. After the launch, ctx no longer stops the process, so that a turn can be interrupted
// cleanly. Close stops it.
func (c *Conn) Start(ctx context.Context, command provider.Command) error {
	stdinReader, stdinWriter := io.Pipe()
	stdoutReader, stdoutWriter := io.Pipe()
	stderr := &proc.Tail{}
	command.Stdin, command.Stdout, command.Stderr = stdinReader, stdoutWriter, stderr

	processCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, cancel)
	process, err := c.run.Launch(processCtx, command)
	detach()
	if err != nil {
		cancel()
		_, _ = stdinWriter.Close(), stdoutWriter.Close()
		return err
	}
	c.process, c.stdin = process, stdinWriter

	exit := make(chan error, 1)
	go func() {
		exit <- process.Wait()
		_, _ = stdinWriter.Close(), stdoutWriter.Close()
	}()
	go c.write()
	go func() {
		defer cancel()
		readErr := c.read(stdoutReader)
		if readErr != nil && !errors.Is(readErr, errCutShort) {
			go process.Stop()
			_, _ = io.Copy(io.Discard, stdoutReader)
		}
		c.endReason = c.explain(readErr, <-exit, stderr.LastLine())
		close(c.ended)
	}()
	return nil
}

// Send writes a message as one line.
func (c *Conn) Send(ctx context.Context, message any) error {
	line, err := json.Marshal(message)
	if err != nil {
		return fmt.Errorf("encode a message for %s: %w", c.protocol.Name, err)
	}
	select {
	case c.outbox <- append(line, '\n'):
		return nil
	case <-c.ended:
		return c.endReason
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Receive waits for a value that the output handler sends on from. If the process ends, a value that was already sent
// is still returned; otherwise the error says why it ended.
func Receive[T any](ctx context.Context, c *Conn, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	case <-c.ended:
	}
	select {
	case value = <-from:
		return value, nil
	default:
		return value, c.endReason
	}
}

// write sends queued lines to the program. It runs in its own goroutine, so that Send can be cancelled if the program
// stops reading.
func (c *Conn) write() {
	for {
		select {
		case line := <-c.outbox:
			_, _ = c.stdin.Write(line) // it fails only when the process is ending, which the reader reports
		case <-c.ended:
			return
		}
	}
}

// Ended is closed once a started process tree is gone and all its output is handled.
func (c *Conn) Ended() <-chan struct{} { return c.ended }

// EndReason says why the process ended. It may be called once Ended is closed.
func (c *Conn) EndReason() error { return c.endReason }

// Stop ends the process without waiting for it.
func (c *Conn) Stop() { c.process.Stop() }

// Close returns once the process tree is gone and all its output is handled.
func (c *Conn) Close() {
	if c.process == nil {
		return
	}
	_ = c.stdin.Close()
	select {
	case <-c.ended:
	case <-time.After(exitGrace):
		c.process.Stop()
		<-c.ended
	}
}

func (c *Conn) explain(readErr, exitErr error, stderr string) error {
	what := fmt.Sprintf("the %s process ended unexpectedly (%v)", c.protocol.Name, cmp.Or(exitErr, errors.New("exit status 0")))
	if errors.Is(readErr, errCutShort) {
		what += " in the middle of a message"
	} else if readErr != nil {
		what = readErr.Error()
	}
	if stderr == "" {
		return fmt.Errorf("%s; check that %s runs on the runner's machine", what, c.protocol.Name)
	}
	return errors.New(what + "; its last words: " + stderr)
}

// WindDown returns a context that ends interruptGrace after ctx does, which leaves time to interrupt a turn.
func WindDown(ctx context.Context) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(interruptGrace, cancel) })
	return extended, func() {
		stop()
		cancel()
	}
}
