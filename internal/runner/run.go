package runner

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/mask"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/registry"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// run is one execution of an agent on an issue.
type run struct {
	hub   *hubSession
	start wire.Start
	log   *slog.Logger
	// lease returns the run's lease, which is counted from Start.Clock. It is created on first use, because its
	// duration is only known after the hub's Welcome.
	lease func() *proc.Lease

	// ctx ends when the run is stopped, with a *stopError as its cause.
	ctx  context.Context
	stop context.CancelCauseFunc
	// leaseLost is a context that ends when the run loses its lease. markLeaseLost cancels it.
	leaseLost     context.Context
	markLeaseLost context.CancelFunc

	masker    *mask.Masker
	events    *recorder
	silence   silenceTimer
	tools     toolCalls
	steering  steering
	processes processes
	network   network
	models    []modelAccess
	advised   givenAdvice
	usage     usageTotals
	// agentErrors is the end of what the agent's program wrote to its standard error.
	agentErrors proc.Tail
	// modelFailed is set while the last call through a model gateway is one that the endpoint failed.
	modelFailed atomic.Bool
	// workspaceDir is set once the hub may ask for the workspace's files.
	workspaceDir atomic.Pointer[string]

	// The rest is set by prepare and used by the run's own goroutine.
	folders   folders
	bundles   bundles
	workspace *workspace.Workspace
	copy      workingCopy
	inputs    inputs
	// adopts is set for a job that gives the issue another's work.
	adopts bool
	// untouched means that this run made the issue's clone, and that no agent has had a home or a cache for the issue.
	untouched bool
	// baseFiles are the files of the base commit, and registries where their dependencies come from.
	baseFiles  registry.Project
	registries registry.Found
	access     privateAccess
	// system is the base sandbox, which allows only system files and tools. sandbox is the agent's, which adds the
	// run's folders.
	system, sandbox proc.Sandbox
	toolsURL        string
	env             []string
	// notes are appended to the first prompt, after the workspace's notes.
	notes    []string
	cleanUps []func()
	result   wire.Result
}

func newRun(c *hubSession, start wire.Start) *run {
	r := &run{hub: c, start: start, log: c.config.Log.With("run", start.RunID), result: wire.Result{Timings: wire.Timings{}}}
	granted := time.Now()
	if start.Clock != 0 {
		granted = granted.Add(min(time.UnixMilli(start.Clock).Sub(granted), 0)) // Add keeps the monotonic reading
	}
	r.lease = sync.OnceValue(func() *proc.Lease { return proc.NewLease(c.deadlineFrom(granted)) })
	r.ctx, r.stop = context.WithCancelCause(context.WithValue(context.Background(), runKey{}, r))
	r.leaseLost, r.markLeaseLost = context.WithCancel(context.Background())
	r.tools.ctx, r.tools.cancel = context.WithCancel(r.ctx)
	r.steering.arrived = make(chan struct{}, 1)
	r.models = findModelAccess(start.Agent)
	r.masker = mask.New(r.secrets()...)
	r.maskRefreshedLogin()
	return r
}

func (r *run) secrets() []string {
	held := workspace.HeldSecrets(r.hub.config.Home, r.start.Issue.ID)
	secrets := slices.Concat(r.start.Secrets, []string{r.start.Token}, r.loginSecrets(), held, r.registryTokens())
	for _, access := range r.models {
		if access.standIn != "" {
			secrets = append(secrets, access.standIn)
		}
	}
	return secrets
}

// execute performs the run and returns once the hub has acknowledged its last event, or reporting has failed.
func (r *run) execute() {
	<-r.hub.welcomed
	defer r.markLeaseLost()
	defer r.stop(nil)
	defer r.watchLease()()
	outbox := newOutbox(r.hub.newJournal(r.start))
	// Once the lease is lost, a full outbox must not block the killed program's last output while the server is unreachable.
	context.AfterFunc(r.leaseLost, outbox.overflow)
	r.events = newRecorder(r.masker, outbox)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		if !r.hub.report(r.start.Lease, outbox) {
			r.loseLease()
		}
	})
	defer reporting.Wait()
	r.log.Info("run started", "issue", r.start.Issue.Identifier, "agent", r.start.Agent.Name)

	began := time.Now()
	select {
	case r.hub.slots <- struct{}{}:
		r.work()
		<-r.hub.slots
	case <-r.ctx.Done():
		r.recordEnding(r.ctx.Err())
	}
	r.result.Timings.Add("total", time.Since(began))
	r.log.Info("run ended", "ending", r.result.Ending, "reason", r.result.Reason, "delivery", r.result.Delivery)
	r.events.end(r.result)
}

// work prepares the run, runs the agent, then commits, checks and delivers its work, and fills in r.result. When it
// returns, no process of the run is alive and its workspace is unlocked.
func (r *run) work() {
	defer r.cleanUp()
	limit := r.limitTime()
	defer limit.Stop()
	if err := r.checkTerminal(); err != nil {
		r.recordEnding(err)
		return
	}
	if err := r.prepare(); err != nil {
		r.recordEnding(err)
		return
	}
	var last wire.NextStep
	err := r.timed("provider", func() (err error) {
		r.network.contacts.takeRecent() // those were the setup's
		if r.start.Terminal != "" {
			last, err = r.runTerminal(limit)
		} else {
			last, err = r.runAgent()
		}
		return r.withSandboxAdvice(err)
	})
	r.endToolCalls()
	if err != nil {
		r.recordEnding(err)
	}

	// The work is saved even if the run was stopped.
	saving, cancel := withGracePeriod(r.hub.closing, r.hub.timeouts.delivery)
	defer cancel()
	r.saveWorkingCopy(saving)
	finished := err == nil && !r.start.ReadOnly && (last.Check || r.start.Replay)
	commitErr := r.commit(saving, workspace.Work{Finished: finished, Summary: last.Summary, DespiteHooks: r.start.LastTry})
	if err == nil {
		if r.start.Answer != nil && commitErr != nil {
			err = commitErr
		} else if finished && !r.onlyLooked() {
			err = r.checkWork()
		}
		r.recordEnding(err)
	}
	r.result.AgentFailed = r.start.Answer != nil && (commitErr == nil || r.ctx.Err() != nil) && r.isAgentsFailure(err)
	r.deliver(saving, commitErr)
}

func (r *run) cleanUp() {
	for _, cleanUp := range slices.Backward(r.cleanUps) {
		cleanUp()
	}
}

func (r *run) timed(phase string, step func() error) error {
	began := time.Now()
	err := step()
	r.result.Timings.Add(phase, time.Since(began))
	return err
}

func (r *run) timingsSoFar() wire.Timings { return maps.Clone(r.result.Timings) }

func (r *run) status(line string) {
	r.events.record(wire.Event{Kind: wire.EventStatus, Text: []byte(line)})
}
