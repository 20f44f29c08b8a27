package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// finish ends a running run with its result, decides what happens to the issue, and applies that.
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
	if err := issue.TellForge(ctx, tx, on); err != nil {
		return err
	}
	e := outcomeInput{
		Result: result, now: store.Time(tx.Now), report: row.Report, issueParked: parked(on.Status) && row.Role == enum.RoleAssignee,
	}
	if e.attempts, err = jsonx.Decode[attempts](row.Tries); err != nil {
		return err
	}
	if row.WorkMode == enum.ModeStandard {
		if on, err = issue.RecordDelivery(ctx, tx, on, result); err != nil {
			return err
		}
	}
	if !e.returnsToAgent() || row.ReplayID != nil || wake.TerminalOf(row) != "" {
		if err := updateDeliveryNotice(ctx, tx, on, result); err != nil {
			return err
		}
	}
	if row.ReplayID != nil {
		return closeTrial(ctx, tx, row, on, result)
	}
	if result.Ending == wire.Succeeded && e.attempts.Takeover.By.Model == "" {
		if err := notice.Clear(ctx, tx, row.AgentID, notice.NoCredit); err != nil {
			return err
		}
	}
	if result.Quota != nil {
		if e.fallbacks, err = prepareForRefusal(ctx, tx, row, on); err != nil {
			return err
		}
	}
	if row.Role == enum.RoleConsulted && result.Ending == wire.Succeeded {
		return nil
	}
	if row.Handoff != "" && result.Ending == wire.Succeeded && !e.issueParked {
		return handOver(ctx, tx, row, on)
	}
	if wake.TerminalOf(row) != "" {
		return closeTerminal(ctx, tx, row, on, result)
	}
	if e.unseenInput, err = hasUnseenInput(ctx, tx, row); err != nil {
		return err
	}
	if e.waitsForPerson, err = tx.WaitsForPerson(ctx, on.ID); err != nil {
		return err
	}
	if e.waitsForOthers, err = waitsForOthers(ctx, tx.Queries, on.ID); err != nil {
		return err
	}
	if row.WorkMode != enum.ModeStandard {
		if e.earlierWorkOpen, err = earlierWorkOpen(ctx, tx, on.ID); err != nil {
			return err
		}
	}
	next := decide(e)
	if err := next.apply(ctx, tx, row, on); err != nil {
		return err
	}
	if err := notifyOfNoCredit(ctx, tx, row, result, next); err != nil {
		return err
	}
	// Raise a notice only if the agent reported the block. An issue that waits for other issues resumes automatically, and
	// apply has already raised the notice if Belay blocked it.
	if next.status == enum.IssueBlocked && next.note == "" && !e.waitsForOthers {
		return issue.NotifyBlocked(ctx, tx, on)
	}
	return nil
}

// hasUnseenInput reports whether a person has commented, answered or decided something that the run has not seen.
func hasUnseenInput(ctx context.Context, tx *store.Tx, row db.Run) (bool, error) {
	waiting, err := tx.GetWake(ctx, row.IssueID, wake.FirstChoice(row))
	if ignoreMissing(err) != nil || waiting.Reason == string(wake.Decided) {
		return true, err
	}
	return tx.HasNews(ctx, row.IssueID)
}

// systemActorFor returns the System actor with the run's chain count and allowance, so that wakes caused by the run's end
// continue its chain and its spend.
func systemActorFor(row db.Run) control.Actor {
	actor := control.System
	actor.Chain, actor.AllowanceID = row.Chain, row.AllowanceID
	return actor
}

// handOver assigns the issue to the agent or user that the run named with reassign_task.
func handOver(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue) (err error) {
	var patch issue.Patch
	if patch.Scheduling, err = issue.AssignTo(ctx, tx, on.CompanyID, row.Handoff); err != nil {
		if fault.Is(err, fault.Internal) {
			return err
		}
		return blocked("The agent handed the issue to someone who can no longer take it.").apply(ctx, tx, row, on)
	}
	patch.Status = new(enum.IssueTodo)
	_, err = issue.ApplyPatch(ctx, tx, systemActorFor(row), on, patch)
	return err
}

// earlierWorkOpen reports whether the issue's last run that could change files left its work unfinished: the run did not
// succeed, did not report done, or produced work that cannot be merged.
func earlierWorkOpen(ctx context.Context, tx *store.Tx, issueID string) (bool, error) {
	last, err := tx.GetLastStandardRun(ctx, issueID)
	if err != nil {
		return false, ignoreMissing(err)
	}
	facts, err := factsOf(last)
	return last.Status != enum.RunSucceeded || last.Report != ReportDone || !facts.result().Mergeable(), err
}

// failToStart fails a run that cannot start. A retry would fail the same way, so the issue is blocked.
func failToStart(ctx context.Context, tx *store.Tx, row db.Run, cause error) error {
	if err := end(ctx, tx, row, wire.Failed, cause.Error()); err != nil {
		return err
	}
	on, err := tx.GetIssue(ctx, row.IssueID)
	if err != nil || wake.TerminalOf(row) != "" {
		return err
	}
	if row.ReplayID != nil {
		return closeTrial(ctx, tx, row, on, wire.Result{Ending: wire.Failed})
	}
	return blocked("The run could not start: %s", cause).apply(ctx, tx, row, on)
}

// end stores the run's final status, notifies subscribers and logs it.
func end(ctx context.Context, tx *store.Tx, row db.Run, ending wire.Ending, reason string) error {
	reason = stringx.Storable(reason)
	if err := tx.EndRun(ctx, db.EndRunParams{ID: row.ID, Status: enum.RunStatus(ending), Reason: reason, EndedAt: tx.Now}); err != nil {
		return err
	}
	tx.Notify(store.RunTopic(row.ID))
	tx.Notify(store.TopicRuns)
	tx.Notify(store.TopicWakes)
	return record(ctx, tx, row, string(ending), reason)
}

// waitsForOthers reports whether the issue has open blockers or open sub-issues.
func waitsForOthers(ctx context.Context, q *db.Queries, issueID string) (bool, error) {
	if blocked, err := q.HasOpenBlockers(ctx, issueID); blocked || err != nil {
		return blocked, err
	}
	return q.HasOpenChildren(ctx, &issueID)
}

func (o outcome) apply(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue) error {
	if o.note != "" {
		if _, err := issue.Post(ctx, tx, control.System, on, stringx.Storable(o.note)); err != nil {
			return err
		}
	}
	if o.status != "" && row.Role == enum.RoleAssignee {
		if err := issue.Move(ctx, tx, systemActorFor(row), on, o.status); err != nil {
			return err
		}
		if o.status == enum.IssueBlocked && o.note != "" {
			return issue.NotifyBlocked(ctx, tx, on)
		}
	}
	if o.wake {
		return wake.Assignee(ctx, tx, control.System, on, wake.Comment)
	}
	if o.successor != nil {
		return o.successor.queue(ctx, tx, row, on)
	}
	return nil
}
