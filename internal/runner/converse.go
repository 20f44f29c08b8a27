package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// converse gives the agent turns until the hub has no more, and returns its last answer.
func (r *run) converse() (last wire.NextStep, err error) {
	defer r.events.flush()
	defer r.processes.endAll()
	defer r.limitSilence()()
	thread, err := r.openThread()
	if err != nil {
		return last, err
	}
	defer thread.close()

	last, err = r.takeTurns(thread)
	// Some programs find a thread missing only in their first turn, and only the model's vendor can refuse its history.
	if _, quota := errors.AsType[*provider.QuotaError](err); err == nil || quota ||
		thread.resume.ID == "" || thread.answered.Load() || r.ctx.Err() != nil {
		return last, err
	}
	if err := thread.setAside(r.oneLine(err.Error())); err != nil {
		return last, err
	}
	return r.takeTurns(thread)
}

// takeTurns holds one session.
func (r *run) takeTurns(thread *thread) (last wire.NextStep, err error) {
	prepared := r.providerRun(thread)
	if err := prepared.RemoveStartupFiles(); err != nil {
		return last, err
	}
	session, err := r.conn.config.Providers[r.start.Agent.Provider](r.ctx, prepared)
	if err != nil {
		return last, err
	}
	defer func() {
		defer r.silence.excuse()()
		r.result.ProviderVersion = r.oneLine(session.Version())
		session.Close()
	}()

	defer r.steerInto(session)()

	prompt := strings.Join(slices.Concat([]string{r.start.Task}, r.workspace.Notes, r.notes), "\n\n")
	for turn := 1; ; turn++ {
		if err := session.Turn(r.ctx, prompt); err != nil {
			return last, err
		}
		thread.noteAnswer()
		// A program may answer a stop by exiting with status 0.
		if err := r.ctx.Err(); err != nil {
			return last, err
		}
		next, err := r.nextStep(turn)
		if err != nil || next.Prompt == "" {
			return next, err
		}
		prompt = next.Prompt
	}
}

func (r *run) nextStep(turn int) (wire.NextStep, error) {
	defer r.silence.excuse()()
	reply, err := r.conn.callThroughOutage(r.ctx, wire.Message{TurnEnd: &wire.TurnEnd{Lease: r.start.Lease, Turn: turn}})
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

// providerRun tells the thread of the first event that shows the model at work.
func (r *run) providerRun(thread *thread) *provider.Run {
	var names []string
	path := ""
	for _, entry := range r.env {
		name, value, _ := strings.Cut(entry, "=")
		if names = append(names, name); name == "PATH" {
			path = value
		}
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
		Path:         path,
		EnvNames:     names,
		LoginDir:     r.loginDir(),
		Resume:       thread.resume,
		Transcripts:  thread.transcripts(),
		Keep:         thread.keep,
		Launch: func(ctx context.Context, c provider.Command) (provider.Process, error) {
			// A provider opens these by name. Other paths in BELAY_HOME stay closed.
			own := slices.DeleteFunc(proc.RealPaths(c.Write...), func(path string) bool {
				return path != thread.transcripts() && !proc.Within(path, r.loginDir())
			})
			return r.launchIn(ctx, r.sandbox.With(nil, own), c)
		},
		CallTool: r.callToolForModel,
		Alive:    r.silence.reset,
		Emit: func(event wire.Event) {
			if event.Kind != wire.EventStatus && event.Kind != wire.EventError {
				thread.noteAnswer()
			}
			// Waiting for the server is not the agent's silence.
			defer r.silence.excuse()()
			r.events.record(event)
		},
	}
}

func (r *run) loginDir() string { return provider.LoginDir(r.conn.config.Home, r.start.Agent.Provider) }

// launchIn starts a process tree in the workspace, under the run's environment and lease.
func (r *run) launchIn(ctx context.Context, sandbox *proc.Sandbox, c provider.Command) (provider.Process, error) {
	process, err := proc.Start(ctx, proc.Spec{
		Argv:    c.Argv,
		Env:     slices.Concat(r.env, c.Env),
		Dir:     r.workspace.Dir,
		Stdin:   c.Stdin,
		Stdout:  c.Stdout,
		Stderr:  c.Stderr,
		Sandbox: sandbox.With(r.outsideBelayHome(c.Read), r.outsideBelayHome(c.Write)),
		Lease:   r.lease(),
		Locks:   r.locks(),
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
