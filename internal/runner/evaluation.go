package runner

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// An evaluation holds a failed check against the agent. So a trial whose check failed for another cause ends in an error instead.

var errModelFailed = errors.New("the model's endpoint failed at the agent's last call, so its work is not judged")

// checkTrial runs the check on the trial's work, with the answer's tests laid over it.
func (r *run) checkTrial() (*wire.Check, error) {
	w := r.workspace
	commit, err := w.LayTestsOver(r.ctx, w.Head(), *r.start.Answer)
	if err != nil {
		return nil, fmt.Errorf("lay the merged tests over the work: %w", err)
	}
	check, err := r.checkCommit(w.Repository, commit)
	switch {
	case err != nil:
		return nil, err
	case !check.Passed && r.modelFailed.Load():
		return nil, errModelFailed
	case check.SetupFailed:
		if err := r.requireWorkingSetup(); err != nil {
			return nil, err
		}
	}
	check.ChangedScripts = w.ChangedScripts(r.ctx, check.Command, w.Head())
	return check, nil
}

// requireWorkingSetup fails if the setup also fails without the agent's work.
func (r *run) requireWorkingSetup() error {
	w := r.workspace
	_, setup, err := r.setUpCheckout(w.Repository, "base", w.BranchBase)
	if err == nil && !setup.Passed {
		end := setup.Output[max(0, len(setup.Output)-setupOutputBytes):]
		err = fmt.Errorf("the setup fails at %s without the agent's work too: %s",
			git.Short(w.BranchBase), strings.TrimSpace(stringx.Storable(end)))
	}
	return err
}

// isAgentsFailure reports whether a run that has ended with err did so by its agent's doing: the work or its check took too long, or
// a command failed by itself. Another program's failure is its vendor's or the machine's, as far as anyone can tell.
func (r *run) isAgentsFailure(err error) bool {
	isCommand := r.start.Agent.Provider == enum.ProviderCommand
	switch {
	case r.modelFailed.Load():
		return false
	case r.result.Ending == wire.TimedOut:
		return isCommand || !r.silence.expired.Load() // such a program is silent only while it waits for its model
	}
	return r.result.Ending == wire.Failed && isCommand && hasExited(err) && !wasKilled(err)
}

// wasKilled reports whether a program, or the last command of a shell, was killed by something other than the sandbox's limits. That
// is what a machine does when it runs out of memory.
func wasKilled(err error) bool {
	const shellStatus = 128 + int(syscall.SIGKILL)
	exit, exited := errors.AsType[*proc.ExitError](err)
	return exited && exit.Limit == "" && (exit.Signal == syscall.SIGKILL || exit.Status == shellStatus)
}

// vet runs a past task's check on its answer, or on its base with the answer's tests.
func (r *run) vet(repository *workspace.Repository, job wire.VetJob) (vetted wire.Vetted, err error) {
	if vetted.Base, vetted.Answer, err = repository.StartFromPastWork(r.ctx, job); err != nil {
		return vetted, err
	}
	commit := vetted.Answer
	if job.AtBase {
		if commit, err = repository.LayTestsOver(r.ctx, vetted.Base, wire.Answer{Commit: commit, TestPaths: job.TestPaths}); err != nil {
			return vetted, err
		}
	}
	if err := r.makeRunFolder(); err != nil {
		return vetted, err
	}
	if err := r.connect(repository); err != nil {
		return vetted, err
	}
	check, err := r.checkCommit(repository, commit)
	if err == nil {
		vetted.Check = *check
	}
	return vetted, err
}
