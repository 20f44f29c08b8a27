package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/belay/belay/internal/runner/provider"
)

// exitGrace is how long Codex gets to exit by itself, which lets it finish rewriting a login.
const exitGrace = time.Second

type launcher func(context.Context, provider.Command) (provider.Process, error)

// launch starts the process. Once started it outlives ctx, so that a turn can be interrupted
// in good order; close ends it.
func (c *conn) launch(ctx context.Context, launch launcher, command provider.Command) error {
	stdinReader, stdinWriter := io.Pipe()
	stdoutReader, stdoutWriter := io.Pipe()
	stderr := &tail{}
	command.Stdin, command.Stdout, command.Stderr = stdinReader, stdoutWriter, stderr

	processCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, cancel)
	process, err := launch(processCtx, command)
	detach()
	if err != nil {
		cancel()
		_, _ = stdinWriter.Close(), stdoutWriter.Close()
		return err
	}
	c.process, c.stdin = process, stdinWriter
	c.outbox, c.ended = make(chan []byte), make(chan struct{})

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
		c.endReason = endReason(readErr, <-exit, stderr.String())
		close(c.ended)
	}()
	return nil
}

// write has a goroutine of its own so that a Codex that stops reading blocks no caller for good.
func (c *conn) write() {
	for {
		select {
		case line := <-c.outbox:
			_, _ = c.stdin.Write(line) // it fails only when the process is ending, which the reader reports
		case <-c.ended:
			return
		}
	}
}

// close returns once the process tree is gone and all its output is handled.
func (c *conn) close() {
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

func endReason(readErr, exitErr error, stderr string) error {
	what := fmt.Sprintf("the Codex process ended unexpectedly (%v)", cmp.Or(exitErr, errors.New("exit status 0")))
	if errors.Is(readErr, errCutShort) {
		what += " in the middle of a message"
	} else if readErr != nil {
		what = readErr.Error()
	}
	if stderr == "" {
		return errors.New(what + "; check that `codex app-server` runs on the runner's machine")
	}
	return errors.New(what + "; its last words: " + stderr)
}
