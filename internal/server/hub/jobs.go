package hub

import (
	"context"
	"errors"
	"sync"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

// sendJobs sends the runner its queued jobs, and stores each answer as it arrives.
func (s *session) sendJobs(ctx context.Context, link *fleet.HostSession, running *sync.WaitGroup) error {
	return s.Fleet.TakeJobs(ctx, link, func(id string, job wire.Job) {
		running.Go(func() {
			result, failure := s.doJob(ctx, job)
			storing, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveLimit)
			defer cancel()
			err := s.Fleet.AnswerJob(storing, id, result, failure)
			control.LogFailure(ctx, s.Log, err, "cannot store a runner's answer", "runner", link.Holder)
		})
	})
}

func (s *session) doJob(ctx context.Context, job wire.Job) (wire.JobResult, *fault.Error) {
	if err := s.Runs.CompleteJob(ctx, &job); ctx.Err() != nil {
		return wire.JobResult{}, fleet.ErrJobLost // the link has ended, which is no internal error
	} else if err != nil {
		return wire.JobResult{}, s.failure(ctx, err)
	}
	s.countJob(job.Start.Issue.ID, 1)
	defer s.countJob(job.Start.Issue.ID, -1)
	reply, err := s.peer.Call(ctx, wire.Message{Job: &job})
	if refusal, refused := errors.AsType[*fault.Error](err); refused {
		return wire.JobResult{}, refusal
	}
	if err != nil || reply.JobResult == nil {
		return wire.JobResult{}, fleet.ErrJobLost
	}
	return *reply.JobResult, nil
}

// countJob changes the count of the runner's jobs for an issue, and returns it.
func (s *session) countJob(issueID string, change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs == nil {
		s.jobs = map[string]int{}
	}
	count := s.jobs[issueID] + change
	if s.jobs[issueID] = count; count == 0 {
		delete(s.jobs, issueID)
	}
	return count
}

// forgeAccess gives the credential of an issue's forge only to a runner that has a job for the issue, or has had a run of it.
func (s *session) forgeAccess(ctx context.Context, link *fleet.HostSession, issueID string) (wire.ForgeAccess, error) {
	if s.countJob(issueID, 0) == 0 {
		if _, err := s.Store.GetLastRunOnRunner(ctx, issueID, link.Holder); err != nil {
			return wire.ForgeAccess{}, control.Found("issue", err)
		}
	}
	return s.Pulls.Access(ctx, issueID)
}
