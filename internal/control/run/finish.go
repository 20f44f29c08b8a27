package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// finish ends a running run with its result, and carries out the outcome.
func finish(ctx context.Context, tx *store.Tx, row db.Run, result wire.Result) error {
	switch {
	case row.StopReason != "":
		result.Ending, result.Reason = wire.Cancelled, row.StopReason
	case result.Quota != nil || !slices.Contains([]wire.Ending{wire.Succeeded, wire.TimedOut, wire.Interrupted}, result.Ending):
		result.Ending, result.Reason = wire.Failed, cmp.Or(result.Reason, "the runner gave no reason")
	}
	if err := end(ctx, tx, row, result.Ending, result.Reason); err != nil {
		return err
	}
	on, err := tx.GetIssue(ctx, row.IssueID)
	if err != nil {
		return err
	}
	e := ending{Result: result, now: control.Time(tx.Now), report: row.Report, issueParked: parked(on.Status)}
	if e.tries, err = control.Decode[tries](row.Tries); err != nil {
		return err
	}
	if e.undeliveredComment, err = tx.HasUndeliveredComments(ctx, on.ID); err != nil {
		return err
	}
	if e.waitsForOthers, err = waitsForOthers(ctx, tx.Queries, on.ID); err != nil {
		return err
	}
	if row.WorkMode != control.ModeStandard {
		if e.earlierWorkOpen, err = earlierWorkOpen(ctx, tx, on.ID); err != nil {
			return err
		}
	}
	return decide(e).carryOut(ctx, tx, row, on)
}

// earlierWorkOpen reports whether the issue's last run that could change files ended short of done.
func earlierWorkOpen(ctx context.Context, tx *store.Tx, issueID string) (bool, error) {
	last, err := tx.GetLastStandardRun(ctx, issueID)
	if err != nil {
		return false, ignoreMissing(err)
	}
	facts, err := factsOf(last)
	return last.Status != string(wire.Succeeded) || last.Report != ReportDone || facts.Check != nil && !facts.Check.Passed, err
}

// refuse fails a run that cannot start. No retry could do better, so the issue is blocked.
func refuse(ctx context.Context, tx *store.Tx, row db.Run, cause error) error {
	if err := end(ctx, tx, row, wire.Failed, cause.Error()); err != nil {
		return err
	}
	on, err := tx.GetIssue(ctx, row.IssueID)
	if err != nil {
		return err
	}
	return blocked("The run could not start: %s", cause).carryOut(ctx, tx, row, on)
}

func end(ctx context.Context, tx *store.Tx, row db.Run, ending wire.Ending, reason string) error {
	reason = control.Storable(reason)
	if err := tx.EndRun(ctx, db.EndRunParams{ID: row.ID, Status: string(ending), Reason: reason, EndedAt: tx.Now}); err != nil {
		return err
	}
	tx.Notify(store.RunTopic(row.ID))
	tx.Notify(store.TopicRuns)
	tx.Notify(store.TopicWakes)
	return record(ctx, tx, row, string(ending), reason)
}

func waitsForOthers(ctx context.Context, q *db.Queries, issueID string) (bool, error) {
	if blocked, err := q.HasOpenBlockers(ctx, issueID); blocked || err != nil {
		return blocked, err
	}
	return q.HasOpenChildren(ctx, &issueID)
}

func (o outcome) carryOut(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue) error {
	if o.note != "" {
		if _, err := issue.Post(ctx, tx, control.System, on, control.Storable(o.note)); err != nil {
			return err
		}
	}
	if o.status != "" {
		if err := issue.Move(ctx, tx, control.System, on, o.status); err != nil {
			return err
		}
	}
	if o.wake {
		return wake.Assignee(ctx, tx, control.System, on, wake.Comment)
	}
	if o.successor != nil {
		return o.successor.queue(ctx, tx, row)
	}
	return nil
}

func (s successor) queue(ctx context.Context, tx *store.Tx, previous db.Run) error {
	facts, err := factsOf(previous)
	if err != nil {
		return err
	}
	params := db.InsertRunParams{
		CompanyID: previous.CompanyID, IssueID: previous.IssueID, IssueIdentifier: previous.IssueIdentifier, AgentID: previous.AgentID,
		Role: previous.Role, WorkMode: previous.WorkMode, WakeReason: s.reason, ResponsibleUserID: previous.ResponsibleUserID,
		PreviousRunID: &previous.ID, Tries: control.Encode(s.tries), ContextDigest: previous.ContextDigest, ToolNames: previous.ToolNames,
		Facts: control.Encode(Facts{Provider: facts.Provider, Model: facts.Model}),
	}
	if !s.notBefore.IsZero() {
		params.NotBefore = s.notBefore.UnixMilli()
	}
	row, err := insert(ctx, tx, params)
	if err != nil {
		return err
	}
	pinned, err := tx.GetRunContext(ctx, previous.ID)
	if err != nil {
		return err
	}
	return tx.InsertRunContext(ctx, row.ID, pinned)
}

const reminder = "You stopped without a report. If work remains, go on with it. Then call finish_task, or block_task if you cannot go on."

// NextStep says what follows a turn that ended well: one reminder to an agent that made no report,
// or the project's check if it claims to be done. A command's clean exit is such a claim.
func (s *Service) NextStep(ctx context.Context, turn wire.TurnEnd) (next wire.NextStep, err error) {
	err = s.change(ctx, turn.RunID, func(ctx context.Context, tx *store.Tx, row db.Run) error {
		facts, err := factsOf(row)
		if err != nil || row.Status != control.RunRunning || row.StopReason != "" {
			return err
		}
		if row.Report == "" && facts.Provider == org.ProviderCommand {
			row.Report = ReportDone
			if err := tx.SetRunReport(ctx, row.ID, row.Report); err != nil {
				return err
			}
		}
		waits, err := waitsForOthers(ctx, tx.Queries, row.IssueID)
		if row.Report == "" && turn.Turn == 1 && !waits {
			next.Prompt = reminder
		}
		// Also while the issue waits for others, since they may close before the run ends.
		next.Check = row.Report == ReportDone && row.WorkMode == control.ModeStandard
		return err
	})
	return next, err
}
