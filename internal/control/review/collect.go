package review

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// Holdings handles a runner's report on the issues for which it has files. It records the reported branch changes, and
// returns the current state of each issue in the report. It omits issues that have never had a run on that runner.
func (s *Service) Holdings(ctx context.Context, from *fleet.HostSession, in wire.Holdings) ([]wire.IssueState, error) {
	updates := map[string]wire.BranchUpdate{}
	issues := []wire.IssueState{}
	for _, item := range in.News {
		updates[item.IssueID] = item
		in.IssueIDs = append(in.IssueIDs, item.IssueID)
	}
	for _, id := range in.IssueIDs {
		held, err := s.issueState(ctx, from, id, updates[id])
		if store.IsNoRows(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		issues = append(issues, held)
	}
	return issues, nil
}

// issueState applies a runner's update to one issue and returns the issue's state. It fails with no rows if the issue never
// ran on that runner.
func (s *Service) issueState(
	ctx context.Context, from *fleet.HostSession, id string, update wire.BranchUpdate,
) (held wire.IssueState, err error) {
	last, err := s.Store.GetLastRunOnRunner(ctx, id, from.Holder)
	if err != nil {
		return held, err
	}
	row, err := s.Store.GetIssue(ctx, id)
	if store.IsNoRows(err) {
		// The issue was deleted, but its runs remain, so the last run supplies the identifier and the repository.
		held.State, held.ID, held.Identifier = wire.HeldDeleted, id, last.IssueIdentifier
		held.Project.Repository, err = run.RepositoryOf(ctx, s.Store.Queries, last)
		return held, err
	} else if err != nil {
		return held, err
	}
	if row, err = s.applyBranchUpdate(ctx, row, update); err != nil {
		return held, err
	}
	found := wire.Changes{HeadCommit: update.Head, TargetCommit: update.Target, Conflicts: update.Conflicts}
	if err := s.recordObstacles(ctx, row, found); err != nil {
		return held, err
	}
	known, err := obstaclesOf(ctx, s.Store.Queries, row)
	if err != nil {
		return held, err
	}
	held.ObstacleTarget = cmp.Or(known.failedCheck.TargetCommit, known.conflicts.TargetCommit)
	var project *wire.Project
	if held.Issue, project, err = run.DescribeIssue(ctx, s.Store.Queries, row); err != nil {
		return held, err
	} else if project != nil {
		held.Project = *project
	}
	progress, err := s.Store.GetIssueProgress(ctx, id)
	if err != nil {
		return held, err
	}
	discarded, err := s.isDiscardedTrial(ctx, row, last)
	switch {
	case progress.Working:
		held.State = wire.HeldWorking
	case discarded:
		held.State = wire.HeldDiscarded
	case row.Status.Closed():
		held.State = wire.HeldClosed
	default:
		held.State = wire.HeldOpen
	}
	return held, err
}

// isDiscardedTrial reports whether an issue is an ended trial of an evaluation, or an attempt at an issue that has since had its pick or
// been deleted. One that a person has taken further is neither, unless that work was picked too.
func (s *Service) isDiscardedTrial(ctx context.Context, on db.Issue, last db.Run) (bool, error) {
	if on.TrialOf == "" || !on.Status.Closed() {
		return false, nil
	}
	if last.WakeReason == string(enum.TrialEvaluation) {
		return true, nil
	}
	set, err := s.Store.GetAttemptSet(ctx, on.TrialOf)
	if store.IsNoRows(err) {
		return last.ReplayID != nil, nil
	}
	return set.Status == enum.AttemptsPicked && (last.ReplayID != nil || last.PickedFor != nil), err
}

// FreeSoon has the company's runners free what their next regular sweep would. It is only a hint, so a failure is ignored.
func (s *Service) FreeSoon(ctx context.Context, companyID string) {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	hosts, _ := s.Store.ListOnlineHosts(ctx, store.Now(), companyID)
	var asking sync.WaitGroup
	for _, holder := range fleet.TakingJobs(hosts, nil) {
		asking.Go(func() { _, _ = s.Fleet.Ask(ctx, holder, wire.Job{Collect: &wire.CollectJob{Quick: true}}) })
	}
	asking.Wait()
}

// CollectRequest asks the runners to delete the files that they no longer need (see Collect).
type CollectRequest struct {
	DryRun bool `json:"dryRun,omitempty" doc:"Only say what would be freed"`
}

// RunnerCollection lists the items that one runner deleted or kept during Collect.
type RunnerCollection struct {
	Runner string           `json:"runner"`
	Items  []wire.Collected `json:"items"`
	Error  string           `json:"error,omitempty" doc:"Why it could not finish"`
}

// Collect asks all online runners at once to delete the workspaces, homes and branches of merged and deleted issues.
func (s *Service) Collect(ctx context.Context, actor control.Actor, in CollectRequest) ([]RunnerCollection, error) {
	if err := actor.RequireOperator("free the runners' files"); err != nil {
		return nil, err
	}
	holders, err := s.awaitHosts(ctx, func() ([]string, error) {
		hosts, err := s.Store.ListHostsThere(ctx, store.Now())
		return fleet.TakingJobs(hosts, nil), err
	})
	if err != nil {
		return nil, err
	}
	collections := make([]RunnerCollection, len(holders))
	var asking sync.WaitGroup
	for i, holder := range holders {
		asking.Go(func() {
			answer, err := s.Fleet.Ask(ctx, holder, wire.Job{Collect: &wire.CollectJob{DryRun: in.DryRun}})
			collections[i].Runner = fleet.NameOf(ctx, s.Store.Queries, holder)
			collections[i].Items = append([]wire.Collected{}, answer.Collected...)
			if err != nil {
				collections[i].Error = fault.From(err).Message
			}
		})
	}
	asking.Wait()
	return control.Write(ctx, s.Store, actor, store.NoCompany, func(context.Context, *store.Tx) ([]RunnerCollection, error) {
		return collections, nil
	})
}
