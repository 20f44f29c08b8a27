package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/mask"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/all"
	"github.com/belay/belay/internal/wire"
)

const (
	checkOutputBytes = 16 << 10
	setupOutputBytes = 1 << 10
)

// setUp runs the project's setup command.
func (r *run) setUp() error {
	if strings.TrimSpace(r.project().Setup) == "" {
		return nil
	}
	output, err := r.shell("setup", r.project().Setup, setupOutputBytes)
	if err == nil {
		return nil
	}
	ctx, cancel := lingering(r.conn.closing, r.conn.patience.delivery)
	defer cancel()
	r.discardLitter(ctx)
	if output = strings.TrimSpace(output); output != "" {
		output = ": " + output
	}
	return fmt.Errorf("the project's setup failed (%w)%s; correct the project's setup command", err, output)
}

// check runs the project's check on the committed work. A check that fails is a result, not an error.
func (r *run) check(saving context.Context) error {
	if strings.TrimSpace(r.project().Check) == "" {
		return nil
	}
	defer r.discardLitter(saving)
	output, err := r.shell("check", r.project().Check, checkOutputBytes)
	if _, exited := errors.AsType[*proc.ExitError](err); err != nil && !exited {
		return fmt.Errorf("run the project's check: %w", err)
	}
	r.result.Check = &wire.Check{Passed: err == nil, Output: output}
	return nil
}

// discardLitter keeps the next run from taking a command's files for an agent's unsaved work.
func (r *run) discardLitter(ctx context.Context) {
	if err := r.workspace.Discard(ctx); err != nil {
		r.status("could not " + err.Error())
	}
}

// shell runs a command of the project's as the agent would, streams its output under name and returns the end of it.
func (r *run) shell(name, command string, keep int) (string, error) {
	tail := &proc.Tail{Limit: keep}
	output := &shellOutput{events: r.events, name: name, masked: r.masker.Stream(), tail: tail}
	err := r.timed(name, func() error {
		// It runs code that the agent wrote, so it gets no more than the agent's shell does.
		var env []string
		if program, known := all.Program(r.start.Agent.Provider); known {
			env = []string{program.KeyVariable + "="}
		}
		process, err := r.launch(r.ctx, provider.Command{Argv: []string{"/bin/sh", "-c", command}, Env: env, Stdout: output, Stderr: output})
		if err != nil {
			return err
		}
		return process.Wait()
	})
	r.events.flush()
	_, _ = tail.Write(output.masked.Flush()) // a Tail never fails
	if r.ctx.Err() != nil {
		// Whatever its exit status, a command that was stopped has not judged anything.
		err = r.ctx.Err()
	}
	return tail.String(), err
}

// shellOutput masks before it keeps the tail, whose cut could otherwise leave half a secret.
type shellOutput struct {
	events *recorder
	name   string
	masked *mask.Stream
	tail   io.Writer
}

func (o *shellOutput) Write(p []byte) (int, error) {
	o.events.record(wire.Event{Kind: wire.EventOutput, Name: o.name, Text: p})
	_, err := o.tail.Write(o.masked.Next(p))
	return len(p), err
}
