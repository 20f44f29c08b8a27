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
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// run is one execution of an agent on an issue.
type run struct {
	conn  *connection
	start wire.Start
	log   *slog.Logger
	// lease is counted from the Start's clock. It is made on first use, as its span comes with the Welcome.
	lease func() *proc.Lease

	// ctx ends when the run is stopped, with a *stopError as its cause.
	ctx  context.Context
	stop context.CancelCauseFunc
	// unheld ends when the run has lost its lease.
	unheld context.Context
	letGo  context.CancelFunc

	masker    *mask.Masker
	events    *recorder
	silence   silence
	tools     toolCalls
	steering  steering
	processes processes
	// workspaceDir is set once the hub may ask for the workspace's files.
	workspaceDir atomic.Pointer[string]

	// The rest is set by prepare and used by the run's own goroutine.
	folders   folders
	bundles   bundles
	workspace *workspace.Workspace
	copy      workingCopy
	// system opens nothing of the run's, and sandbox is the agent's.
	system, sandbox proc.Sandbox
	toolsURL        string
	env             []string
	// notes are for the first prompt, after the workspace's own.
	notes    []string
	cleanUps []func()
	result   wire.Result
}

func newRun(c *connection, start wire.Start) *run {
	r := &run{conn: c, start: start, log: c.config.Log.With("run", start.RunID), result: wire.Result{Timings: wire.Timings{}}}
	granted := time.Now()
	if start.Clock != 0 {
		granted = time.UnixMilli(min(start.Clock, granted.UnixMilli()))
	}
	r.lease = sync.OnceValue(func() *proc.Lease { return proc.NewLease(c.deadlineFrom(granted)) })
	r.ctx, r.stop = context.WithCancelCause(context.WithValue(context.Background(), runKey{}, r))
	r.unheld, r.letGo = context.WithCancel(context.Background())
	r.tools.ctx, r.tools.cancel = context.WithCancel(r.ctx)
	r.steering.arrived = make(chan struct{}, 1)
	r.masker = mask.New(r.secrets()...)
	r.maskRefreshedLogin()
	return r
}

func (r *run) secrets() []string {
	held := workspace.HeldSecrets(r.conn.config.Home, r.start.Issue.ID)
	return slices.Concat(r.start.Secrets, []string{r.start.Token}, r.loginSecrets(), held)
}

// execute takes the run from its Start to the hub's acknowledgement of its end.
func (r *run) execute() {
	<-r.conn.welcomed
	defer r.letGo()
	defer r.stop(nil)
	defer r.watchLease()()
	outbox := newOutbox(r.conn.newJournal(r.start))
	// A killed program's last output must not wait for a server that stays away.
	context.AfterFunc(r.unheld, outbox.overflow)
	r.events = newRecorder(r.masker, outbox)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		if !r.conn.report(r.start.Lease, outbox) {
			r.loseLease()
		}
	})
	defer reporting.Wait()
	r.log.Info("run started", "issue", r.start.Issue.Identifier, "agent", r.start.Agent.Name)

	began := time.Now()
	select {
	case r.conn.slots <- struct{}{}:
		r.work()
		<-r.conn.slots
	case <-r.ctx.Done():
		r.conclude(r.ctx.Err())
	}
	r.result.Timings.Add("total", time.Since(began))
	r.log.Info("run ended", "ending", r.result.Ending, "reason", r.result.Reason, "delivery", r.result.Delivery)
	r.events.end(r.result)
}

// work fills in the result. When it returns, no process of the run is alive and its workspace is free.
func (r *run) work() {
	defer r.cleanUp()
	defer r.limitTime().Stop()
	if err := r.prepare(); err != nil {
		r.conclude(err)
		return
	}
	var last wire.NextStep
	err := r.timed("provider", func() (err error) {
		last, err = r.converse()
		return err
	})
	r.endToolCalls()
	if err != nil {
		r.conclude(err)
	}

	// The work is saved even if the run was stopped.
	saving, cancel := lingering(r.conn.closing, r.conn.patience.delivery)
	defer cancel()
	r.saveWorkingCopy(saving)
	handedIn := err == nil && !r.start.ReadOnly && (last.Check || r.start.Replay)
	commitErr := r.commit(saving, workspace.Work{Finished: handedIn, Summary: last.Summary, DespiteHooks: r.start.LastTry})
	if err == nil {
		if handedIn {
			err = r.checkWork()
		}
		r.conclude(err)
	}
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
