package runner

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// answerJob runs a job from the hub and sends the reply. Errors are reported as conflicts, because they come from the
// state of the repository, which the person who asked can fix.
func (c *hubSession) answerJob(to *wire.Peer, request wire.Message) {
	r := c.newJobRun(c.closing, request.Job.Start)
	result, err := r.doJob(*request.Job)
	reply := wire.Message{JobResult: &result}
	if err != nil {
		code := fault.Conflict
		if c.closing.Err() != nil {
			code = fault.Unavailable
		} else if r.ctx.Err() != nil {
			err = context.Cause(r.ctx)
		}
		reply = wire.Message{Error: fault.New(code, "%s", r.oneLine(err.Error()))}
	}
	r.cleanUp()
	_ = to.Reply(c.closing, request, reply) // the hub notices a broken link itself
}

// newJobRun creates a run with no agent, so that a job can use a run's folders, sandbox and time limit. The caller must
// call cleanUp.
func (c *hubSession) newJobRun(ctx context.Context, start wire.Start) *run {
	r := newRun(c, start)
	lease := proc.NewTimeLimit(secondsOr(start.Agent.TimeoutSeconds, defaultTimeLimit))
	r.lease = func() *proc.Lease { return lease }
	r.events = newRecorder(r.masker, nil)
	forget := context.AfterFunc(ctx, func() { r.stop(errors.New("the runner was stopped; try again")) })
	r.cleanUps = append(r.cleanUps, func() { forget(); r.stop(nil); r.markLeaseLost() })
	return r
}

// isJob is true for a run that newJobRun made, which holds no lease of the hub's and sends it no events.
func (r *run) isJob() bool { return r.events.outbox == nil }

func (r *run) doJob(job wire.Job) (result wire.JobResult, err error) {
	switch {
	case job.Collect != nil:
		result.Collected, err = r.hub.collect(r.ctx, *job.Collect)
		return result, err
	case job.Remotes != nil:
		result.Remotes, err = workspace.Remotes(r.ctx, *job.Remotes)
		return result, err
	case job.Deliver != nil:
		if err := r.deliverAgain(*job.Deliver); err != nil {
			return result, err
		}
		prepared := wire.Prepared{Branch: r.workspace.Branch, BranchBase: r.workspace.BranchBase}
		return wire.JobResult{Prepared: &prepared, Delivered: &r.result}, nil
	case !isFolderName(r.start.Issue.ID):
		return result, errors.New("the job names no issue")
	case job.Read != nil:
		result.Read = &wire.ReadResult{}
		*result.Read, err = workspace.ReadDiff(r.ctx, r.workspaceSpec(), *job.Read)
		return result, err
	}
	repository, err := workspace.OpenRepository(r.ctx, r.workspaceSpec())
	switch {
	case err != nil:
	case job.Changes != nil:
		result.Changes = &wire.Changes{}
		*result.Changes, err = repository.Changes(r.ctx, *job.Changes)
	case job.Diff != nil:
		result.Diff = &wire.Diff{}
		*result.Diff, err = repository.Diff(r.ctx, *job.Diff)
	case job.Merge != nil:
		result.Merge = &wire.MergeResult{}
		*result.Merge, err = r.merge(repository, *job.Merge)
	case job.Publish != nil:
		result.Published = &wire.Published{}
		*result.Published, err = repository.Publish(r.ctx, *job.Publish)
	case job.Conflicts != nil:
		result.Conflicts, err = repository.Conflicts(r.ctx)
	case job.Commits != nil:
		result.Commits, err = repository.PastCommits(r.ctx, *job.Commits)
	case job.Vet != nil:
		result.Vetted = &wire.Vetted{}
		*result.Vetted, err = r.vet(repository, *job.Vet)
	default:
		err = errors.New("the runner does not know this job; upgrade it")
	}
	return result, err
}

func (r *run) merge(repository *workspace.Repository, job wire.MergeJob) (result wire.MergeResult, err error) {
	if found := repository.FindMerge(r.ctx); found != nil && found.Head == job.Head && job.Onto == "" {
		return wire.MergeResult{Merge: found}, nil
	}
	preview, err := repository.Preview(r.ctx, job.RunIDs, job.Head, job.Onto)
	if err != nil {
		return result, err
	}
	if err := preview.Refusal(r.ctx); err != nil {
		return result, err
	}
	result.Tree, result.Target = preview.Tree, preview.Target
	if r.hasCheck() && !job.NoCheck && (!job.Passed || !preview.IsHeadsTree(r.ctx)) {
		if err := r.makeRunFolder(); err != nil {
			return result, err
		}
		if err := r.connect(repository); err != nil {
			return result, err
		}
		commit, err := repository.PrepareCheck(r.ctx, preview)
		if err != nil {
			return result, err
		}
		if result.Check, err = r.checkCommit(repository, commit); err != nil || !result.Check.Passed {
			return result, err
		}
	}
	if job.Onto == "" {
		result.Merge, err = repository.Merge(r.ctx, preview, job.Squash)
	}
	return result, err
}

// deliverAgain commits, checks and pushes the workspace as the end of a run does, without starting an agent.
func (r *run) deliverAgain(job wire.DeliverJob) error {
	if err := r.makeRunFolder(); err != nil {
		return err
	}
	r.adopts = job.Adopt != nil
	if err := r.openWorkspace(); err != nil {
		return err
	}
	w := r.workspace
	r.start.LastTry = true
	if err := r.connect(w.Repository); err != nil {
		return err
	}
	r.sandbox = r.sandboxFor(r.folders, w.Dir, w.Borrowed())
	r.env = r.environment(r.folders)
	commitErr := r.commit(r.ctx, workspace.Work{Finished: job.Finished, Summary: job.Summary, DespiteHooks: true, AllowLarge: job.AllowLarge})
	if w.Head() != job.Checked {
		if err := r.checkWork(); err != nil {
			return err
		}
	}
	r.deliver(r.ctx, commitErr)
	return nil
}
