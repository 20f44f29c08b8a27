package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// converse gives the agent turns until the hub has no more, and reports whether the hub wants the project's check.
func (r *run) converse() (wantsCheck bool, err error) {
	defer r.events.flush()
	defer r.processes.endAll()
	defer r.limitSilence()()
	session, err := r.conn.config.Providers[r.start.Agent.Provider](r.ctx, r.providerRun())
	if err != nil {
		return false, err
	}
	defer func() {
		defer r.silence.excuse()()
		r.result.ProviderVersion = r.oneLine(session.Version())
		session.Close()
	}()

	defer r.steerInto(session)()

	prompt := strings.Join(append([]string{r.start.Task}, r.workspace.Notes...), "\n\n")
	for turn := 1; ; turn++ {
		if err := session.Turn(r.ctx, prompt); err != nil {
			return false, err
		}
		// A program may answer a stop by exiting with status 0.
		if err := r.ctx.Err(); err != nil {
			return false, err
		}
		next, err := r.nextStep(turn)
		if err != nil || next.Prompt == "" {
			return next.Check, err
		}
		prompt = next.Prompt
	}
}

func (r *run) nextStep(turn int) (wire.NextStep, error) {
	defer r.silence.excuse()()
	reply, err := r.conn.call(r.ctx, wire.Message{TurnEnd: &wire.TurnEnd{Lease: r.start.Lease, Turn: turn}})
	switch {
	case fault.Is(err, fault.BindingNotAuthorized), errors.Is(err, wire.ErrClosed):
		return wire.NextStep{}, errLeaseLost
	case err != nil:
		return wire.NextStep{}, fmt.Errorf("ask the server what follows the agent's turn: %w", err)
	case reply.NextStep == nil:
		return wire.NextStep{}, nil
	}
	return *reply.NextStep, nil
}

func (r *run) providerRun() *provider.Run {
	var names []string
	for _, entry := range r.env {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	// A provider that brings its own sandbox must open the build caches too.
	agent := r.start.Agent
	agent.SandboxWrite = append(slices.Clone(agent.SandboxWrite), r.folders.cache)
	if r.copy.dir != "" {
		agent.SandboxWrite = append(agent.SandboxWrite, r.copy.dir)
	}
	return &provider.Run{
		Agent:        agent,
		Workspace:    r.workspace.Dir,
		Home:         r.folders.home,
		HostHome:     hostHome(),
		Sandboxed:    r.sandbox.Enforced().Files,
		Instructions: r.instructions(),
		SkillsDir:    r.folders.skills,
		Tools:        r.start.Tools,
		ToolsURL:     r.toolsURL,
		Token:        r.start.Token,
		TempDir:      r.folders.temp,
		EnvNames:     names,
		Launch:       r.launch,
		CallTool:     r.callToolForModel,
		Alive:        r.silence.reset,
		Emit: func(event wire.Event) {
			// Waiting for the server is not the agent's silence.
			defer r.silence.excuse()()
			r.events.record(event)
		},
	}
}

// launch starts a process tree in the workspace, under the run's environment, sandbox and lease.
func (r *run) launch(ctx context.Context, c provider.Command) (provider.Process, error) {
	process, err := proc.Start(ctx, proc.Spec{
		Argv:    c.Argv,
		Env:     slices.Concat(r.env, c.Env),
		Dir:     r.workspace.Dir,
		Stdin:   c.Stdin,
		Stdout:  c.Stdout,
		Stderr:  c.Stderr,
		Sandbox: r.sandbox.With(r.outsideBelayHome(c.Read), r.outsideBelayHome(c.Write)),
		Lease:   r.lease(),
		Locks:   []*os.File{r.workspace.Lock(), r.folders.lock},
	})
	if errors.Is(err, proc.ErrNoProgram) {
		return nil, fmt.Errorf("%w; install it where the runner can find it, or correct the agent's command", err)
	} else if err != nil {
		return nil, err
	}
	// Whatever a provider forgets, no process outlives the run.
	r.processes.add(process)
	return process, nil
}
