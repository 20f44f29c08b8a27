// Package review shows the changes on an issue's branch, takes comments on them, merges the branch, and cleans up after merged
// and deleted issues. The server has no repository, so a runner does the git work.
package review

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// Service holds the rules of reviewing and merging.
type Service struct {
	Store *store.Store
	Fleet *fleet.Service
	// Sign computes a MAC with a key that only the servers have.
	Sign func([]byte) string
	// HasOwnRunner is set if the server has a built-in runner. Requests then wait briefly for it, since it connects a moment
	// after startup.
	HasOwnRunner bool
}

// issueWork holds an issue, its newest run that was allowed to change files, and the result of that run's delivery.
type issueWork struct {
	db.Issue
	last      db.Run
	delivered wire.Result
	// check is the check command that currently applies: the issue's own, or else the project's.
	check  string
	runIDs []string
}

func (s *Service) findWork(ctx context.Context, actor control.Actor, id string) (w issueWork, err error) {
	if w.Issue, _, err = issue.Find(actor, id)(ctx, s.Store.Queries); err != nil {
		return w, err
	}
	_, project, err := run.DescribeIssue(ctx, s.Store.Queries, w.Issue)
	if err != nil {
		return w, err
	}
	if project == nil || project.Repository == "" || w.BranchBase == nil {
		return w, fault.New(fault.Conflict, "%s has no branch, because no run has worked on it in a repository", w.Identifier)
	}
	w.check = project.Check
	if w.last, w.delivered, err = run.LastWork(ctx, s.Store.Queries, w.ID); err != nil {
		return w, err
	}
	w.runIDs, err = s.Store.ListIssueRunIDs(ctx, w.ID)
	return w, err
}

// change runs fn in a write transaction on one issue.
func change[T any](
	ctx context.Context, s *Service, actor control.Actor, id string, fn func(context.Context, *store.Tx, db.Issue) (T, error),
) (T, error) {
	return control.Change(ctx, s.Store, actor, issue.Find(actor, id), fn)
}

func (s *Service) requireIdle(ctx context.Context, w issueWork) error {
	progress, err := s.Store.GetIssueProgress(ctx, w.ID)
	if err == nil && progress.Working {
		return fault.New(fault.Conflict, "an agent is working on %s; wait for it, or run `belay run cancel %[1]s`", w.Identifier)
	}
	return err
}

// sendJob sends a job to the runner that last worked on the issue, and waits for the result. If that runner is offline, it
// uses another runner that has the agent's labels. A delivery job has no such fallback.
func (s *Service) sendJob(ctx context.Context, w issueWork, job wire.Job) (wire.JobResult, error) {
	agent, _, err := org.FindAgent(control.System, w.last.AgentID)(ctx, s.Store.Queries)
	if err != nil && !fault.Is(err, fault.NotFound) {
		return wire.JobResult{}, err
	}
	holders, err := s.awaitHosts(ctx, func() ([]string, error) {
		hosts, err := s.Store.ListOnlineHosts(ctx, store.Now(), w.CompanyID)
		if slices.Contains(fleet.TakingJobs(hosts, nil), w.last.RunnerID) {
			return []string{w.last.RunnerID}, err
		}
		if job.Deliver != nil {
			return nil, err // only the last run's runner has the workspace
		}
		return fleet.TakingJobs(hosts, agent.RunnerLabels), err
	})
	if err != nil {
		return wire.JobResult{}, err
	}
	if len(holders) == 0 {
		return wire.JobResult{}, fault.New(fault.Unavailable,
			"no runner is online that can reach the branch of %s; start %s, with this version of Belay",
			w.Identifier, fleet.NameOf(ctx, s.Store.Queries, w.last.RunnerID))
	}
	job.Start.Issue.ID = w.ID
	return s.Fleet.Ask(ctx, holders[0], job)
}

// awaitHosts returns the runners that list finds. If there are none and the server has a built-in runner, it polls briefly
// for that runner to connect.
func (s *Service) awaitHosts(ctx context.Context, list func() ([]string, error)) ([]string, error) {
	const timeout, interval = 3 * time.Second, 20 * time.Millisecond
	for began := time.Now(); ; {
		holders, err := list()
		if err != nil || len(holders) > 0 || !s.HasOwnRunner || time.Since(began) > timeout {
			return holders, err
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

const branchGone = "The branch is gone from the repository; delivering the issue restores it."

var errNoAnswer = fault.New(fault.Unavailable, "the runner's answer was not to this request; run the same version of Belay on both")

// IssueChanges describes the changes that merging the issue would make now.
type IssueChanges struct {
	wire.Changes
	CheckResult issue.CheckResult `json:"checkResult" doc:"For headCommit"`
	Merged      *issue.Merged     `json:"merged" doc:"If it is set, there is nothing more to bring"`
	Problems    []string          `json:"problems" doc:"Work that the branch lacks, or that is doubtful"`
}

// ChangesQuery asks for an issue's changes.
type ChangesQuery struct {
	NoPatch bool `query:"noPatch" doc:"Leave the patch out"`
}

// Changes returns the changes that merging the issue would make. A runner reads the repository's current state, so this also
// detects a merge that was made with plain git.
func (s *Service) Changes(ctx context.Context, actor control.Actor, id string, in ChangesQuery) (out IssueChanges, err error) {
	w, err := s.findWork(ctx, actor, id)
	if err != nil {
		return out, err
	}
	answer, err := s.sendJob(ctx, w, wire.Job{Changes: &wire.ChangesJob{RunIDs: w.runIDs, NoPatch: in.NoPatch}})
	if err != nil {
		return out, err
	}
	if answer.Changes == nil {
		return out, errNoAnswer
	}
	out.Changes, out.Problems = *answer.Changes, append([]string{}, w.delivered.Problems...)
	if w.delivered.Undelivered() {
		out.Problems = append(out.Problems, w.delivered.DeliveryReason)
	}
	row, err := s.applyBranchUpdate(ctx, w.Issue, wire.BranchUpdate{
		Was: ptr.Value(w.HeadCommit), Head: out.HeadCommit, Merge: out.Merge, Undone: out.Undone,
	})
	if err == nil {
		err = s.recordChangeSize(ctx, row, out.Changes)
	}
	if err == nil {
		err = s.recordObstacles(ctx, row, out.Changes)
	}
	if out.HeadCommit != "" {
		issue.SetHead(&row, out.HeadCommit)
	}
	shown := issue.ViewSummary(row)
	out.Merge, out.Undone = nil, false
	out.CheckResult, out.Merged = shown.CheckResult, shown.Merged
	if out.HeadCommit == "" && out.Merged == nil && row.HeadCommit != nil {
		out.Problems = append(out.Problems, branchGone)
	}
	return out, err
}

// recordChangeSize stores the size of the changes, if no run has measured all of them.
func (s *Service) recordChangeSize(ctx context.Context, row db.Issue, changes wire.Changes) error {
	if known := issue.ChangeSizeOf(row); known != nil && !known.Partial || len(changes.Files) == 0 {
		return nil
	}
	size := issue.ChangeSize{Files: len(changes.Files)}
	for _, file := range changes.Files {
		size.LinesAdded += file.LinesAdded
		size.LinesRemoved += file.LinesRemoved
	}
	_, err := change(ctx, s, control.System, row.ID, func(ctx context.Context, tx *store.Tx, row db.Issue) (none struct{}, _ error) {
		if ptr.Value(row.HeadCommit) != changes.HeadCommit {
			return none, nil
		}
		issue.SetChangeSize(&row, size)
		return none, issue.SaveDelivery(ctx, tx, row)
	})
	return err
}

// applyBranchUpdate records a commit, merge or undone merge that a person made with plain git. It ignores the update as
// stale if a run is working on the issue, or the stored head has changed since the runner read the branch.
func (s *Service) applyBranchUpdate(ctx context.Context, row db.Issue, update wire.BranchUpdate) (db.Issue, error) {
	known := issue.MergeOf(row)
	newMerge := update.Merge != nil && (known == nil || *known != *update.Merge)
	if !newMerge && !update.Undone && (update.Head == "" || update.Head == ptr.Value(row.HeadCommit)) {
		return row, nil
	}
	return change(ctx, s, control.System, row.ID, func(ctx context.Context, tx *store.Tx, row db.Issue) (db.Issue, error) {
		progress, err := tx.GetIssueProgress(ctx, row.ID)
		if err != nil || progress.Working || ptr.Value(row.HeadCommit) != update.Was {
			return row, err
		}
		if update.Undone {
			return issue.WithdrawMerge(ctx, tx, row)
		}
		if !newMerge {
			issue.SetHead(&row, update.Head)
			return row, issue.SaveDelivery(ctx, tx, row)
		}
		// If some work is still undelivered, the merge lacks it, so the issue does not count as merged.
		if _, delivered, err := run.LastWork(ctx, tx.Queries, row.ID); err != nil || delivered.Undelivered() {
			return row, err
		}
		return issue.RecordMerge(ctx, tx, control.System, row, *update.Merge)
	})
}
