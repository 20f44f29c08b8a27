package review

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// Method is how a branch is merged.
type Method string

// The ways to merge a branch.
const (
	MethodMerge  Method = "merge"
	MethodSquash Method = "squash"
)

// MergeRequest is a request to merge an issue's branch. Head is the commit that the person has reviewed.
type MergeRequest struct {
	Head    string `json:"head" minLength:"1" maxLength:"64" doc:"The branch's tip, in full"`
	Method  Method `json:"method,omitempty" enum:"merge,squash" doc:"merge by default, which is a fast-forward where git's settings allow one"`
	NoCheck bool   `json:"noCheck,omitempty" doc:"Merge although the check has failed, and do not check the merged tree"`
}

// Merge has a runner merge the issue's branch into its target, and closes the issue.
func (s *Service) Merge(ctx context.Context, actor control.Actor, id string, in MergeRequest) (issue.Issue, error) {
	// Ignore cancellation, so that a completed merge is recorded even if the client has disconnected.
	ctx = context.WithoutCancel(ctx)
	result, err := s.askForMerge(ctx, actor, id, wire.MergeJob{Head: in.Head, Squash: in.Method == MethodSquash, NoCheck: in.NoCheck})
	if err != nil {
		return issue.Issue{}, err
	}
	if result.Merge == nil {
		return issue.Issue{}, errNoAnswer
	}
	return s.RecordMerge(ctx, actor, id, MergeRecord(*result.Merge))
}

// MergeCheckRequest identifies the two commits of a merge that the caller will make itself, outside the runner.
type MergeCheckRequest struct {
	Head string `json:"head" minLength:"1" maxLength:"64" doc:"The branch's tip, in full"`
	Onto string `json:"onto" minLength:"1" maxLength:"64" doc:"The target's tip, in full"`
}

// CheckedMerge is the result of CheckMerge for a merge that is allowed.
type CheckedMerge struct {
	Tree string `json:"tree" doc:"The merged tree, which has passed the check if there is one"`
}

// CheckMerge is a dry run of Merge: it applies the same rules and runs the same check, but changes no branch.
func (s *Service) CheckMerge(ctx context.Context, actor control.Actor, id string, in MergeCheckRequest) (CheckedMerge, error) {
	result, err := s.askForMerge(ctx, actor, id, wire.MergeJob{Head: in.Head, Onto: in.Onto})
	if err != nil {
		return CheckedMerge{}, err
	}
	return change(ctx, s, actor, id, func(ctx context.Context, tx *store.Tx, row db.Issue) (CheckedMerge, error) {
		return CheckedMerge{result.Tree}, audit.Record(ctx, tx, actor, issue.Subject(row), "merge_checked", in)
	})
}

// FailedCheck is attached to the error when a merge is refused because its check has just failed.
type FailedCheck struct {
	Output string `json:"output"`
}

// mergeRefusal returns the reason why the issue's stored state forbids the merge, or nil if the runner may try it.
func mergeRefusal(w issueWork, job wire.MergeJob) error {
	switch {
	case w.delivered.Undelivered():
		return fault.New(fault.Conflict, "the branch lacks the newest work: %s", w.delivered.DeliveryReason)
	case w.Branch == nil:
		return fault.New(fault.Conflict, "%s has changed nothing, so it has no branch", w.Identifier)
	case storedCheckStatus(w, job) == issue.CheckFailed:
		return fault.New(fault.Conflict, "the check of %s failed; have the agent mend that, or merge with --no-check", w.Identifier)
	}
	return nil
}

// storedCheckStatus returns the status of the issue's last check, provided that the check ran the current check command on
// the commit to be merged. Otherwise, or if the job skips the check, it returns CheckNotRun.
func storedCheckStatus(w issueWork, job wire.MergeJob) issue.CheckStatus {
	checked := issue.CheckResultOf(w.Issue)
	if job.NoCheck || checked.Commit != job.Head || checked.Command != w.check {
		return issue.CheckNotRun
	}
	return checked.Status
}

// askForMerge sends the merge job to a runner, unless the issue's state forbids the merge. It fails if the runner's check fails.
func (s *Service) askForMerge(ctx context.Context, actor control.Actor, id string, job wire.MergeJob) (none wire.MergeResult, err error) {
	w, err := s.findWork(ctx, actor, id)
	if err != nil {
		return none, err
	}
	if err := s.requireIdle(ctx, w); err != nil {
		return none, err
	}
	if err := mergeRefusal(w, job); err != nil {
		return none, err
	}
	if err := s.lookForParts(ctx, actor, w.Issue); err != nil {
		return none, err
	}
	job.RunIDs = w.runIDs
	job.Passed = storedCheckStatus(w, job) == issue.CheckPassed
	request := wire.Job{Merge: &job}
	if request.Start.Author, err = run.CommitAuthor(ctx, s.Store.Queries, actor.UserID); err != nil {
		return none, err
	}
	answer, err := s.sendMergeJob(ctx, w, request)
	if err != nil {
		return none, s.withConflicts(ctx, actor, id, job.Head, err)
	}
	if answer.Merge == nil {
		return none, errNoAnswer
	}
	check := answer.Merge.Check
	if check != nil && check.Commit == job.Head {
		if err := s.recordCheck(ctx, w.ID, *check); err != nil {
			return none, err
		}
	}
	if check != nil && !check.Passed {
		remedy := "have the agent merge its target and mend that"
		if check.Commit == job.Head {
			remedy = "have the agent mend that"
		}
		return none, fault.New(fault.Conflict, "the check fails on the merge of %s; %s, or merge with --no-check", w.Identifier, remedy).
			With(FailedCheck{check.Output})
	}
	return *answer.Merge, nil
}

// MergeConflicts is attached to the error when a merge is refused because the branch conflicts with its target.
type MergeConflicts struct {
	Conflicts []string `json:"conflicts"`
}

// withConflicts looks at the branch after a runner has refused its merge, which also records its tip and any conflicts.
func (s *Service) withConflicts(ctx context.Context, actor control.Actor, id, head string, refusal error) error {
	if !fault.Is(refusal, fault.Conflict) {
		return refusal
	}
	changes, err := s.Changes(ctx, actor, id, ChangesQuery{NoPatch: true})
	if err != nil || changes.HeadCommit != head || len(changes.Conflicts) == 0 {
		return refusal
	}
	return fault.From(refusal).With(MergeConflicts{changes.Conflicts})
}

func (s *Service) recordCheck(ctx context.Context, issueID string, check wire.Check) error {
	_, err := change(ctx, s, control.System, issueID, func(ctx context.Context, tx *store.Tx, row db.Issue) (db.Issue, error) {
		issue.SetHead(&row, check.Commit)
		issue.SetCheck(&row, check)
		return row, issue.SaveDelivery(ctx, tx, row)
	})
	return err
}

// MergeRecord is a merge that was made in a person's own checkout.
type MergeRecord struct {
	Head      string `json:"head" minLength:"1" maxLength:"64" doc:"The tip of the issue's branch that was merged"`
	Commit    string `json:"commit" minLength:"1" maxLength:"64"`
	Into      string `json:"into" minLength:"1" maxLength:"255"`
	Elsewhere bool   `json:"elsewhere,omitempty" doc:"It was made in another clone than the project's repository, and may not be pushed yet"`
}

// RecordMerge marks the issue as merged and closes it. This record alone does not make a runner delete anything: the runner
// first confirms the merge in the repository.
func (s *Service) RecordMerge(ctx context.Context, actor control.Actor, id string, in MergeRecord) (issue.Issue, error) {
	return change(ctx, s, actor, id, func(ctx context.Context, tx *store.Tx, row db.Issue) (issue.Issue, error) {
		if !git.IsID(in.Head) || !git.IsID(in.Commit) {
			return issue.Issue{}, fault.New(fault.Invalid, "head and commit must be commit ids, in full")
		}
		if row.Branch == nil {
			return issue.Issue{}, fault.New(fault.Conflict, "%s has no branch that could have been merged", row.Identifier)
		}
		outdated, err := run.IsOutdated(ctx, tx.Queries, row.ID, in.Head)
		switch {
		case err != nil:
		case outdated:
			// A later run has delivered newer commits, which are not merged. So only log the merge, and leave the issue as it is.
			err = audit.Record(ctx, tx, actor, issue.Subject(row), "merged", in)
		default:
			row, err = issue.RecordMerge(ctx, tx, actor, row, wire.Merge(in))
		}
		if err != nil {
			return issue.Issue{}, err
		}
		return issue.ViewFull(ctx, tx.Queries, actor, row)
	})
}
