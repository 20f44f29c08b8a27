package review

import (
	"cmp"
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// DeliverRequest asks to retry the delivery of an issue's work.
type DeliverRequest struct {
	AllowLarge bool `json:"allowLarge,omitempty" doc:"Also deliver files that are over the size limits"`
}

// Deliver has the runner commit, check and push the work that the last run failed to deliver. No agent is started.
func (s *Service) Deliver(ctx context.Context, actor control.Actor, id string, in DeliverRequest) (none issue.Issue, err error) {
	ctx = context.WithoutCancel(ctx)
	w, err := s.findWork(ctx, actor, id)
	if err != nil {
		return none, err
	}
	if err := s.requireIdle(ctx, w); err != nil {
		return none, err
	}
	if merge := issue.MergeOf(w.Issue); merge != nil && w.delivered.Complete() {
		return none, fault.New(fault.Conflict, "%s is merged into %s, so it has nothing to deliver", w.Identifier, merge.Into)
	}
	job := wire.Job{Deliver: &wire.DeliverJob{Finished: run.Submitted(w.last), Summary: w.last.Summary, AllowLarge: in.AllowLarge}}
	if check := w.delivered.Check; check != nil && check.Command == w.check {
		job.Deliver.Checked = check.Commit
	}
	responsible := ptr.Value(cmp.Or(w.ResponsibleUserID, w.last.ResponsibleUserID))
	if job.Start.Author, err = run.CommitAuthor(ctx, s.Store.Queries, responsible); err != nil {
		return none, err
	}
	answer, err := s.sendJob(ctx, w, job)
	if err != nil {
		return none, err
	}
	result, prepared := answer.Delivered, answer.Prepared
	if result == nil || prepared == nil {
		return none, errNoAnswer
	}
	if result.Undelivered() {
		return none, fault.New(fault.Conflict, "%s", strings.Join(append(result.Problems, result.DeliveryReason), " "))
	}
	return change(ctx, s, actor, id, func(ctx context.Context, tx *store.Tx, row db.Issue) (issue.Issue, error) {
		last, _, err := run.LastWork(ctx, tx.Queries, row.ID)
		if err != nil {
			return none, err
		}
		// Record the result only if no newer run has started. A newer run reports the same branch itself.
		if last.ID == w.last.ID {
			branch := db.SetIssueBranchParams{ID: row.ID, Branch: &prepared.Branch, BranchBase: &prepared.BranchBase}
			if err := tx.SetIssueBranch(ctx, branch); err != nil {
				return none, err
			}
			row.Branch = &prepared.Branch
			if err := run.RecordLateDelivery(ctx, tx, actor, last, row, *result); err != nil {
				return none, err
			}
		}
		if err := audit.Record(ctx, tx, actor, issue.Subject(row), "delivered", audit.Named{Name: result.HeadCommit}); err != nil {
			return none, err
		}
		if row, err = tx.GetIssue(ctx, row.ID); err != nil {
			return none, err
		}
		return issue.ViewFull(ctx, tx.Queries, actor, row)
	})
}
