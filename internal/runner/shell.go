package runner

import (
	"io"
	"slices"

	"github.com/belay/belay/internal/mask"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider/all"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// confinement returns the sandbox and environment for a setup, a hook or a check. These run code that the agent wrote,
// so like the agent's shell they do not get the provider's API key.
func (r *run) confinement(sandbox proc.Sandbox, temp string, env []string) workspace.Confinement {
	if program, known := all.Program(r.start.Agent.Provider); known {
		env = append(slices.Clone(env), program.KeyVariable+"=")
	}
	return workspace.Confinement{Sandbox: sandbox, TempDir: temp, Env: env, Locks: r.locks()}
}

func (r *run) agentsConfinement() workspace.Confinement {
	return r.confinement(r.sandbox, r.folders.temp, r.env)
}

// shell runs a shell command in dir, records its output as events with the given name, and returns the last keep bytes of it.
func (r *run) shell(in workspace.Confinement, dir, name, command string, keep int) (string, error) {
	tail := &proc.Tail{Limit: keep}
	output := &shellOutput{events: r.events, name: name, masked: r.masker.Stream(), tail: tail}
	err := proc.Run(r.ctx, proc.Spec{
		Argv: []string{"/bin/sh", "-c", command}, Env: in.Env, Dir: dir, Stdout: output, Stderr: output,
		Sandbox: &in.Sandbox, Lease: r.lease(), Locks: in.Locks,
	})
	r.events.flush()
	_, _ = tail.Write(output.masked.Flush()) // a Tail never fails
	if r.ctx.Err() != nil {
		// If the run was stopped, the command's exit status means nothing.
		err = r.ctx.Err()
	}
	return tail.String(), err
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
