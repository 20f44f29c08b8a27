package runner

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/belay/belay/internal/mask"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// agentsConfinement is the agent's sandbox, for a setup, a hook or a plain folder's check. Its environment has no model key.
func (r *run) agentsConfinement() workspace.Confinement {
	return workspace.Confinement{Sandbox: r.sandbox, TempDir: r.folders.temp, Env: r.env, Locks: r.locks()}
}

// shell runs a shell command in dir, records its output as events with the given name, and returns the last keep bytes of it.
// If the sandbox had a part in a failure, those end with the advice.
func (r *run) shell(in workspace.Confinement, dir, name, command string, keep int) (string, error) {
	tail, shown := &proc.Tail{Limit: max(keep, adviceBytes)}, &proc.Tail{Limit: keep}
	output := &shellOutput{events: r.events, name: name, masked: r.masker.Stream(), tail: tail}
	r.network.contacts.takeRecent() // those were not this command's
	err := proc.Run(r.ctx, proc.Spec{
		Argv: []string{"/bin/sh", "-c", command}, Env: in.Env, Dir: dir, Stdout: output, Stderr: output,
		Sandbox: &in.Sandbox, Lease: r.lease(), Locks: in.Locks, OnLimit: r.reportLimit,
	})
	r.events.flush()
	_, _ = tail.Write(output.masked.Flush()) // a Tail never fails
	_, _ = io.WriteString(shown, tail.String())
	var advice []string
	if exit, failed := errors.AsType[*proc.ExitError](err); failed {
		advice = r.sandboxAdvice(in.Sandbox, tail.String())
		if exit.Limit != "" {
			advice = append(advice, fmt.Sprintf("The %s met %s.", name, exit.Limit))
		}
	}
	if len(advice) > 0 {
		err = sandboxError{err}
		fmt.Fprintf(shown, "\n%s\n", strings.Join(advice, "\n"))
		r.status(strings.Join(advice, " "))
	}
	if r.ctx.Err() != nil {
		// If the run was stopped, the command's exit status means nothing.
		err = r.ctx.Err()
	}
	return shown.String(), err
}

// shellOutput records a command's output and keeps its tail. It masks before it writes to the tail, because truncating
// first could cut a secret in half, and the remainder would not be masked.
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
