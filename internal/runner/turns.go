package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// runAgent runs the agent's turns until the hub asks for no more, and returns the hub's last NextStep. If a resumed
// thread fails before the model responds, it tries once more with a new thread.
func (r *run) runAgent() (last wire.NextStep, err error) {
	defer r.events.flush()
	endGateways, err := r.openModelGateways()
	defer endGateways()
	if err != nil {
		return last, err
	}
	defer r.processes.endAll()
	defer r.limitSilence()()
	thread, err := r.openThread()
	if err != nil {
		return last, err
	}
	defer thread.close()

	last, err = r.runTurns(thread)
	// A failure to resume may only show in the first turn: some programs notice a missing thread only then, and the
	// model's vendor may reject the thread's history. Any other outcome is final.
	if _, quota := errors.AsType[*provider.QuotaError](err); err == nil || quota ||
		thread.resume.ID == "" || thread.answered.Load() || r.ctx.Err() != nil {
		return last, err
	}
	if err := thread.backUpAndStartOver(r.oneLine(err.Error())); err != nil {
		return last, err
	}
	return r.runTurns(thread)
}

// runTurns opens one provider session and runs turns in it until the hub sends no further prompt.
func (r *run) runTurns(thread *thread) (last wire.NextStep, err error) {
	prepared := r.providerRun(thread)
	if err := prepared.RemoveStartupFiles(); err != nil {
		return last, err
	}
	session, err := r.hub.config.Providers[r.start.Agent.Provider](r.ctx, prepared)
	if err != nil {
		return last, err
	}
	defer func() {
		defer r.silence.pause()()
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
		r.silence.forgetCalls()
		// A program that was stopped may still exit with status 0.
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
	defer r.silence.pause()()
	reply, err := r.hub.callWithRetry(r.ctx, wire.Message{TurnEnd: &wire.TurnEnd{Lease: r.start.Lease, Turn: turn}})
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

// providerRun builds the provider's view of the run. Its Emit marks the thread as answered on the first event from the model.
func (r *run) providerRun(thread *thread) *provider.Run {
	env, variables := append(slices.Clone(r.env), entriesOf(r.modelEnv())...), map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	// A provider that uses its own sandbox must allow writes to the build caches too.
	agent := r.start.Agent
	agent.SandboxWrite = append(slices.Clone(agent.SandboxWrite), r.folders.cache.Dir)
	agent.Env = r.agentEnv()
	maps.Copy(agent.Env, r.modelEnv())
	var gatewayURL string
	if len(r.models) == 1 {
		gatewayURL = r.models[0].gatewayURL
	}
	if r.copy.dir != "" {
		agent.SandboxWrite = append(agent.SandboxWrite, r.copy.dir)
	}
	return &provider.Run{
		Agent:        agent,
		GatewayURL:   gatewayURL,
		Listen:       r.network.listen,
		Outbound:     r.network.outbound,
		Workspace:    r.workspace.Dir,
		StartFolder:  r.startFolder(),
		Home:         r.folders.home,
		HostHome:     hostHome(),
		Sandboxed:    r.sandbox.Enforced().Files,
		Instructions: r.instructions(),
		Guidance:     r.workspace.Guidance,
		SkillsDir:    r.folders.skills,
		Images:       r.imagesFor(thread),
		Tools:        r.start.Tools,
		ToolsURL:     r.toolsURL,
		Token:        r.start.Token,
		TempDir:      r.folders.temp,
		Path:         variables["PATH"],
		Env:          variables,
		LoginDir:     r.loginDir(),
		Resume:       thread.resume,
		Transcripts:  thread.transcripts(),
		SaveThread:   thread.save,
		Launch: func(ctx context.Context, c provider.Command) (provider.Process, error) {
			// The only paths in BELAY_HOME that a provider may add to the sandbox are its transcripts and its login folder.
			own := slices.DeleteFunc(proc.RealPaths(c.Write...), func(path string) bool {
				return path != thread.transcripts() && !proc.Within(path, r.loginDir())
			})
			c.Env = slices.Concat(env, c.Env)
			return r.launchIn(ctx, r.sandbox.With(nil, own), c)
		},
		CallTool: r.callToolForModel,
		Reported: r.tools.reported.Load,
		Alive:    r.silence.reset,
		Emit: func(event wire.Event) {
			if event.Kind != wire.EventStatus && event.Kind != wire.EventError {
				thread.noteAnswer()
			}
			// record may block on the server, which must not count towards the agent's silence limit.
			defer r.silence.pause()()
			r.silence.follow(event)
			if event.Usage != nil {
				r.reportUsage(event.Name, *event.Usage)
			} else {
				r.events.record(event)
			}
			if event.Kind == wire.EventCommandResult && event.Failed {
				r.adviseOnCommand(event.Text)
			}
		},
	}
}

func (r *run) loginDir() string { return provider.LoginDir(r.hub.config.Home, r.start.Agent.Provider) }

// launchIn starts a process tree in the workspace, under the run's lease. c.Env is its whole environment.
func (r *run) launchIn(ctx context.Context, sandbox *proc.Sandbox, c provider.Command) (provider.Process, error) {
	if c.Stderr != nil {
		c.Stderr = io.MultiWriter(&r.agentErrors, c.Stderr)
	}
	process, err := proc.Start(ctx, proc.Spec{
		Argv:    c.Argv,
		Env:     c.Env,
		Dir:     cmp.Or(c.Dir, r.workspace.Dir),
		Stdin:   c.Stdin,
		Stdout:  c.Stdout,
		Stderr:  c.Stderr,
		Sandbox: sandbox.With(r.outsideBelayHome(c.Read), r.outsideBelayHome(c.Write)),
		Lease:   r.lease(),
		Locks:   r.locks(),
		OnLimit: r.reportLimit,

		Terminal: c.Terminal,
	})
	if errors.Is(err, proc.ErrNoProgram) {
		return nil, fmt.Errorf("%w; install it where the runner can find it, or correct the agent's command", err)
	} else if err != nil {
		return nil, err
	}
	// Track the process, so that it is stopped at the end of the run even if the provider fails to stop it.
	r.processes.add(process)
	return process, nil
}
