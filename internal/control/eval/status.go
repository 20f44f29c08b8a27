package eval

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
)

// Start lets an evaluation run its trials, or go on where it stopped. A finished one tries again the tasks that faults kept out.
func (s *Service) Start(ctx context.Context, actor control.Actor, id string) (Evaluation, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, e *evaluation) (Evaluation, error) {
		var err error
		switch {
		case e.Status == enum.EvaluationFailed:
			err = fault.New(fault.Conflict, "%s cannot run: %s", e.terms.Identifier, e.Reason)
		case e.Status == enum.EvaluationPreparing:
			e.terms.Start = true
			err = e.save(ctx, tx)
		case e.Status == enum.EvaluationRunning, e.Status == enum.EvaluationHeld,
			e.Status == enum.EvaluationFinished && len(e.plan().givenUp) == 0:
			return e.report(ctx, tx.Queries)
		default:
			err = e.start(ctx, tx)
		}
		if err != nil {
			return Evaluation{}, err
		}
		return e.recordAndReport(ctx, tx, actor, "evaluation_started")
	})
}

// start sets the evaluation running, and lets it spend the estimate for what is left on top of the company's allowance for a task.
func (e *evaluation) start(ctx context.Context, tx *store.Tx) error {
	e.Status, e.Reason, e.StartedAt, e.EndedAt = enum.EvaluationRunning, "", tx.Now, 0
	whole, left := ptr.Value(e.terms.Estimate), int64(len(e.plan().open))
	planned := spend.Amount{
		Runs: left, Micros: ptr.Value(whole.CostMicros) * left / whole.Runs, Unpriced: whole.UnpricedTokens * left / whole.Runs,
	}
	if err := budget.AllowAhead(ctx, tx, e.terms.AllowanceID, planned); err != nil {
		return err
	}
	if err := notice.Clear(ctx, tx, e.ID, notice.Evaluation); err != nil {
		return err
	}
	return e.save(ctx, tx)
}

// Stop cancels an evaluation's live trials, and queues no more until it is started again.
func (s *Service) Stop(ctx context.Context, actor control.Actor, id string) (Evaluation, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, e *evaluation) (Evaluation, error) {
		const reason = "a person stopped the evaluation"
		switch e.Status {
		case enum.EvaluationPreparing:
			e.Status, e.Reason, e.EndedAt = enum.EvaluationFailed, reason+" before its tasks were known", tx.Now
		case enum.EvaluationRunning, enum.EvaluationHeld, enum.EvaluationPaused:
			e.Status, e.Reason, e.HeldByBudgetID = enum.EvaluationPaused, reason, ""
		case enum.EvaluationReady, enum.EvaluationFinished, enum.EvaluationFailed:
			return e.report(ctx, tx.Queries)
		}
		if err := wake.CancelTrials(ctx, tx, actor, e.ID, reason); err != nil {
			return Evaluation{}, err
		}
		if err := e.save(ctx, tx); err != nil {
			return Evaluation{}, err
		}
		return e.recordAndReport(ctx, tx, actor, "evaluation_stopped")
	})
}

// pause queues no more trials until a person starts the evaluation again.
func (e *evaluation) pause(ctx context.Context, tx *store.Tx, reason string) error {
	e.Status, e.Reason, e.HeldByBudgetID = enum.EvaluationPaused, reason, ""
	return e.saveAndTell(ctx, tx, "is paused", reason, "resume")
}

// finish ends an evaluation that has no trial left to run. If faults have kept most of its tasks out, a verdict would mislead.
func (e *evaluation) finish(ctx context.Context, tx *store.Tx, p plan) error {
	report, err := e.report(ctx, tx.Queries)
	if err != nil {
		return err
	}
	if lost := len(e.counted()) - len(report.Tasks); lost > len(report.Tasks) {
		last := p.givenUp[slices.Max(slices.Collect(maps.Keys(p.givenUp)))]
		return e.pause(ctx, tx, fmt.Sprintf("faults kept %d of %d tasks out; the last was %s: %s",
			lost, len(e.counted()), last.IssueIdentifier, last.Reason))
	}
	e.Status, e.Reason, e.HeldByBudgetID, e.EndedAt = enum.EvaluationFinished, "", "", tx.Now
	return e.saveAndTell(ctx, tx, "has its verdict, "+report.Test.verdict().InWords(), report.Test.InWords()+".", "show")
}

func (e *evaluation) fail(ctx context.Context, tx *store.Tx, reason string) error {
	e.Status, e.Reason, e.EndedAt = enum.EvaluationFailed, reason, tx.Now
	return e.saveAndTell(ctx, tx, "could not run", reason, "show")
}

// saveAndTell saves the evaluation, and puts its new state into the inbox with the subcommand of belay eval that comes next.
func (e *evaluation) saveAndTell(ctx context.Context, tx *store.Tx, state, detail, verb string) error {
	if err := e.save(ctx, tx); err != nil {
		return err
	}
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: e.CompanyID, Kind: notice.Evaluation, SubjectID: e.ID, IssueID: e.ID, Detail: detail,
		Title:   fmt.Sprintf("The evaluation %s %s: %s", e.terms.Identifier, state, e.terms.title()),
		Command: "belay eval " + verb + " " + e.terms.Identifier,
	})
}
