package eval

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

// PickRequest chooses one of an issue's attempts.
type PickRequest struct {
	Attempt int    `json:"attempt" minimum:"1" doc:"Its number"`
	Head    string `json:"head,omitempty" maxLength:"64" doc:"Refuse unless this is the attempt's headCommit"`
}

// Pick makes an attempt's commits the issue's branch, and discards the other attempts. The branch is pushed first, so that a failure
// leaves all the attempts as they were.
func (s *Service) Pick(ctx context.Context, actor control.Actor, id string, in PickRequest) (none issue.Issue, err error) {
	ctx = context.WithoutCancel(ctx)
	on, _, err := issue.Find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return none, err
	}
	if _, busy := s.picking.LoadOrStore(on.ID, true); busy {
		return none, fault.New(fault.Conflict, "an attempt at %s is being picked already; see `belay issue attempts %[1]s`", on.Identifier)
	}
	defer s.picking.Delete(on.ID)
	_, chosen, err := choose(ctx, s.Store.Queries, on, PickRequest{Attempt: in.Attempt})
	if err != nil {
		return none, err
	}
	// A person may have added to the attempt's branch, or merged it, since its runner last looked.
	if _, err := s.Review.Changes(ctx, control.System, chosen.on.ID, review.ChangesQuery{NoPatch: true}); err != nil {
		return none, err
	}
	if _, chosen, err = choose(ctx, s.Store.Queries, on, in); err != nil {
		return none, err
	}
	var adopted review.Adopted
	if chosen.on.Merged == "" {
		if adopted, err = s.Review.Adopt(ctx, on, chosen.on); err != nil {
			return none, err
		}
	}
	in.Head = *chosen.HeadCommit
	picked, err := control.Change(ctx, s.Store, actor, issue.Find(actor, id),
		func(ctx context.Context, tx *store.Tx, on db.Issue) (issue.Issue, error) {
			set, chosen, err := choose(ctx, tx.Queries, on, in)
			if err != nil {
				return none, err
			}
			if err := takeOver(ctx, tx, actor, on, chosen, adopted); err != nil {
				return none, err
			}
			if err := discard(ctx, tx, actor, set); err != nil {
				return none, err
			}
			if on, err = tx.GetIssue(ctx, on.ID); err != nil {
				return none, err
			}
			return issue.ViewFull(ctx, tx.Queries, actor, on)
		})
	if err == nil {
		s.Review.FreeSoon(ctx, on.CompanyID)
	}
	return picked, err
}

// choose returns the attempt that a request names, if it can be picked now.
func choose(ctx context.Context, q *db.Queries, on db.Issue, in PickRequest) (set Attempts, chosen Attempt, err error) {
	if set, err = attemptsAt(ctx, q, on); err != nil {
		return set, chosen, err
	}
	at := slices.IndexFunc(set.Attempts, func(a Attempt) bool { return a.Number == in.Attempt })
	if at < 0 {
		return set, chosen, fault.New(fault.Invalid, "%s has no attempt %d; give a number from 1 to %d", on.Identifier, in.Attempt,
			len(set.Attempts))
	}
	chosen = set.Attempts[at]
	ours, err := q.GetIssueProgress(ctx, on.ID)
	if err != nil {
		return set, chosen, err
	}
	theirs, err := q.GetIssueProgress(ctx, chosen.Run.IssueID)
	switch {
	case err != nil:
	case set.Status == enum.AttemptsPicked:
		err = fault.New(fault.Conflict, "an attempt at %s has been picked already; see `belay issue attempts %[1]s`", on.Identifier)
	case ours.Working || on.BranchBase != nil:
		err = fault.New(fault.Conflict, "%s has work of its own now, so it takes no attempt; `belay issue merge %s` merges that one as it is",
			on.Identifier, chosen.Run.IssueIdentifier)
	case theirs.Working:
		err = fault.New(fault.Conflict, "attempt %d is still running; follow it with `belay run logs -f %s`", in.Attempt,
			chosen.Run.IssueIdentifier)
	case chosen.Run.DeliveryReason != nil:
		err = fault.New(fault.Conflict, "the branch of attempt %d lacks its work: %s", in.Attempt, *chosen.Run.DeliveryReason)
	case chosen.HeadCommit == nil:
		err = fault.New(fault.Conflict, "attempt %d has changed nothing; pick another", in.Attempt)
	case in.Head != "":
		err = review.RequireHead(chosen.on, in.Head)
	}
	return set, chosen, err
}

// takeOver gives the issue the attempt's runs, agent, work and check.
func takeOver(ctx context.Context, tx *store.Tx, actor control.Actor, on db.Issue, chosen Attempt, adopted review.Adopted) (err error) {
	from := chosen.on
	if err := tx.SaveAttemptSet(ctx, on.ID, enum.AttemptsPicked, from.ID); err != nil {
		return err
	}
	if err := tx.PickIssueRuns(ctx, &on.ID, from.ID); err != nil {
		return err
	}
	if err := audit.Record(ctx, tx, actor, issue.Subject(on), "attempt_picked", audit.Named{Name: from.Identifier}); err != nil {
		return err
	}
	if _, err := issue.Post(ctx, tx, control.System, on, pickedNote(chosen)); err != nil {
		return err
	}
	if err := notice.Clear(ctx, tx, on.ID, notice.Pick); err != nil {
		return err
	}
	merge := issue.MergeOf(from)
	if merge != nil {
		adopted.Branch = *from.Branch
	}
	branch := db.SetIssueBranchParams{ID: on.ID, Branch: &adopted.Branch, BranchBase: from.BranchBase, TargetBranch: from.TargetBranch}
	if err := tx.SetIssueBranch(ctx, branch); err != nil {
		return err
	}
	if on, err = tx.GetIssue(ctx, on.ID); err != nil {
		return err
	}
	on.AssigneeAgentID, on.AssigneeUserID, on.UpdatedAt = from.AssigneeAgentID, nil, tx.Now
	on.HeadCommit, on.CheckResult, on.ChangeSize = from.HeadCommit, from.CheckResult, from.ChangeSize
	if adopted.Check != nil {
		issue.SetCheck(&on, *adopted.Check)
	}
	if err := tx.SaveIssue(ctx, db.SaveIssueParams(on)); err != nil {
		return err
	}
	if merge != nil {
		_, err := issue.RecordMerge(ctx, tx, actor, on, *merge)
		return err
	}
	if err := issue.SaveDelivery(ctx, tx, on); err != nil {
		return err
	}
	return concludePicked(ctx, tx, actor, on)
}

// concludePicked gives the issue the status that its own run would have left it in, had that been its last try.
func concludePicked(ctx context.Context, tx *store.Tx, actor control.Actor, on db.Issue) error {
	last, delivered, err := run.LastWork(ctx, tx.Queries, on.ID)
	if err != nil {
		return err
	}
	status := enum.IssueInReview
	if run.Submitted(last) && last.Report == run.ReportDone && delivered.Complete() && issue.CheckResultOf(on).Status != issue.CheckFailed {
		status = enum.IssueDone
	}
	if err := issue.Move(ctx, tx, actor, on, status); err != nil {
		return err
	}
	on.Status = status
	return issue.NotifyIfStillInReview(ctx, tx, on)
}

// pickedNote tells people, and the agent of any follow-up, where the issue's work came from.
func pickedNote(chosen Attempt) string {
	note := fmt.Sprintf("Attempt %d (%s) was picked, and the branch has its work.", chosen.Number, chosen.Run.IssueIdentifier)
	if said := strings.TrimSpace(strings.Join(append([]string{chosen.Summary}, chosen.Run.Problems...), "\n\n")); said != "" {
		const maxSaidBytes = 32 << 10
		note += " Its agent's report:\n\n" + stringx.Fence(stringx.Clip(said, maxSaidBytes))
	}
	return note
}

// discard stops the attempts that are still live, and cancels the issues of all. Their runners then free their branches and files.
func discard(ctx context.Context, tx *store.Tx, actor control.Actor, set Attempts) error {
	if err := wake.CancelTrials(ctx, tx, actor, set.IssueID, "another attempt was picked"); err != nil {
		return err
	}
	for _, attempt := range set.Attempts {
		on, err := tx.GetIssue(ctx, attempt.Run.IssueID)
		switch {
		case store.IsNoRows(err):
		case err != nil:
			return err
		case on.Merged == "":
			var cancel issue.Patch
			cancel.Status = new(enum.IssueCancelled)
			if _, err := issue.ApplyPatch(ctx, tx, actor, on, cancel); err != nil {
				return err
			}
		}
	}
	return nil
}
