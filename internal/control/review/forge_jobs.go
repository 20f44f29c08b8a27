package review

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/wire"
)

// Publish has a runner push the issue's delivered work to its forge.
func (s *Service) Publish(ctx context.Context, issueID string, job wire.PublishJob) (wire.Published, error) {
	answer, err := s.sendIssueJob(ctx, issueID, wire.Job{Publish: &job})
	if err != nil {
		return wire.Published{}, err
	}
	if answer.Published == nil {
		return wire.Published{}, errNoAnswer
	}
	return *answer.Published, nil
}

// Conflicts has a runner find the paths that keep the issue's pull request from being merged.
func (s *Service) Conflicts(ctx context.Context, issueID string) ([]string, error) {
	answer, err := s.sendIssueJob(ctx, issueID, wire.Job{Conflicts: &wire.ConflictsJob{}})
	return answer.Conflicts, err
}

func (s *Service) sendIssueJob(ctx context.Context, issueID string, job wire.Job) (wire.JobResult, error) {
	w, err := s.findWork(ctx, control.System, issueID)
	if err != nil {
		return wire.JobResult{}, err
	}
	return s.sendJob(ctx, w, job)
}

// Remotes returns the remotes of a repository that is a path, from the first runner that has it.
func (s *Service) Remotes(ctx context.Context, companyID string, job wire.RemotesJob) ([]string, error) {
	holders, err := s.awaitHosts(ctx, func() ([]string, error) {
		hosts, err := s.Store.ListOnlineHosts(ctx, store.Now(), companyID)
		return fleet.TakingJobs(hosts, nil), err
	})
	if err == nil {
		err = fault.New(fault.Unavailable, "no runner is online that can read the remotes of %s; start one", job.Repository)
	}
	for _, holder := range holders {
		var answer wire.JobResult
		if answer, err = s.Fleet.Ask(ctx, holder, wire.Job{Remotes: &job}); err == nil {
			return answer.Remotes, nil
		}
	}
	return nil, err
}
