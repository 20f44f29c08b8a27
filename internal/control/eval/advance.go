package eval

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// advance stores the results of the trials that have ended and queues the next, or ends the evaluation.
func (s *Service) advance(ctx context.Context, id string) error {
	// Most rounds find nothing to do, and should not take the company's lock for that.
	e, _, err := find(control.System, id)(ctx, s.Store.Queries)
	if err != nil {
		return err
	}
	if p := e.plan(); p.live > 0 && (p.live >= maxLive || len(p.open) == 0) {
		return nil
	}
	ifActive := func(fn func(context.Context, *store.Tx, *evaluation) error) error {
		return s.change(ctx, id, func(ctx context.Context, tx *store.Tx, current *evaluation) error {
			if e = current; e.Status != enum.EvaluationRunning && e.Status != enum.EvaluationHeld {
				return nil
			}
			return fn(ctx, tx, e)
		})
	}
	cause := ifActive(s.step)
	if cause == nil && e.Status == enum.EvaluationFinished {
		s.workers.Go(func() { s.Review.FreeSoon(ctx, e.CompanyID) })
	}
	if cause == nil || ctx.Err() != nil || fault.Is(cause, fault.Internal) || control.IsOutage(cause) {
		return cause
	}
	return ifActive(func(ctx context.Context, tx *store.Tx, e *evaluation) error { return e.pause(ctx, tx, cause.Error()) })
}

func (s *Service) step(ctx context.Context, tx *store.Tx, e *evaluation) error {
	for _, t := range e.trials {
		if t.unsaved && t.Outcome != OutcomeLive {
			if err := e.saveTrial(ctx, tx, t.RunID, t.slot, jsonx.Encode(t)); err != nil {
				return err
			}
		}
	}
	p := e.plan()
	switch {
	case p.live == 0 && len(p.open) == 0:
		return e.finish(ctx, tx, p)
	case p.failing != nil:
		return e.pause(ctx, tx, fmt.Sprintf("%d trials of one side in a row could not be judged; the last was %s: %s",
			maxFaultsInARow, p.failing.IssueIdentifier, p.failing.Reason))
	case e.Status == enum.EvaluationHeld:
		e.Status, e.Reason, e.HeldByBudgetID = enum.EvaluationRunning, "", ""
		if err := e.save(ctx, tx); err != nil {
			return err
		}
	}
	for _, at := range p.open[:min(len(p.open), max(0, maxLive-p.live))] {
		if room, err := e.checkRoom(ctx, tx, e.terms.side(at.isCandidate)); !room || err != nil {
			return err
		}
		if err := s.queue(ctx, tx, e, at, p.bySlot[at]); err != nil {
			return err
		}
	}
	return nil
}

// checkAgent returns a side's agent, or the reason why the evaluation must pause. Settings that a run reads as it starts cannot be
// pinned, so they may change only while no trial of that agent has been judged.
func (e *evaluation) checkAgent(ctx context.Context, tx *store.Tx, s *side) (org.Agent, error) {
	agent, _, err := org.FindAgent(control.System, s.AgentID)(ctx, tx.Queries)
	switch {
	case fault.Is(err, fault.NotFound):
		return agent, fault.New(fault.Conflict, "the agent %s was deleted", s.AgentName)
	case err != nil:
		return agent, err
	case agent.Status != enum.AgentActive:
		return agent, fault.New(fault.Conflict, "the agent %s is %s", agent.Name, agent.Status)
	}
	unpinned := agent.Settings
	unpinned.Model, unpinned.Effort, unpinned.Fallback = "", "", nil
	digest := manifest.Digest(jsonx.Bytes(unpinned))
	switch {
	case digest == s.Settings:
		return agent, nil
	case s.Settings != "" && slices.ContainsFunc(e.trials, func(t trial) bool {
		return t.counts() && e.terms.side(t.slot.isCandidate).AgentID == agent.ID
	}):
		return agent, fault.New(fault.Conflict,
			"the settings of the agent %s have changed since its first trials; put them back, or evaluate anew", agent.Name)
	}
	for _, same := range []*side{&e.terms.Baseline, &e.terms.Candidate} {
		if same.AgentID == agent.ID {
			same.Settings = digest
		}
	}
	return agent, e.save(ctx, tx)
}

// checkRoom reports whether a side may have another run. If not, it holds or pauses the evaluation.
func (e *evaluation) checkRoom(ctx context.Context, tx *store.Tx, s *side) (bool, error) {
	switch allowance, err := budget.ReadAllowance(ctx, tx.Queries, e.terms.AllowanceID); {
	case err != nil:
		return false, err
	case allowance.Exhausted:
		return false, e.pause(ctx, tx, "it has used up its estimate and one task's allowance on top ("+allowance.InWords()+")")
	}
	holder, err := budget.FindExhausted(ctx, tx, spend.Scope{CompanyID: e.CompanyID, AgentID: s.AgentID, ProjectID: e.ProjectID})
	if holder == nil || err != nil {
		return err == nil, err
	}
	e.Status, e.Reason, e.HeldByBudgetID = enum.EvaluationHeld, "a budget is used up", *holder
	return false, e.save(ctx, tx)
}

func (s *Service) queue(ctx context.Context, tx *store.Tx, e *evaluation, at slot, tried []trial) error {
	stored, err := tx.GetEvaluationTaskInputs(ctx, e.ID, at.task)
	if err != nil {
		return err
	}
	past := e.tasks[slices.IndexFunc(e.tasks, func(t task) bool { return t.number == at.task })]
	next := run.Trial{
		Kind: enum.TrialEvaluation, GroupID: e.ID, Arm: e.terms.side(at.isCandidate).Arm, Control: !at.isCandidate,
		Title: "Trial: " + past.Title, BaseRef: past.BaseCommit, Role: enum.RoleAssignee, WorkMode: enum.ModeStandard,
		ResponsibleUserID: e.terms.ResponsibleUserID,
	}
	if next.Inputs, err = jsonx.Decode[run.StartInputs](stored); err != nil {
		return err
	}
	agent, err := e.checkAgent(ctx, tx, e.terms.side(at.isCandidate))
	if err != nil {
		return err
	}
	next.Inputs.Command, next.Inputs.NoRepositoryConfig = agent.Command, !agent.RepositoryConfig
	if retryAt := e.retryAt(tried, store.Time(tx.Now), s.RetryWait); !retryAt.IsZero() {
		next.NotBefore = retryAt.UnixMilli()
	}
	payer := control.System
	payer.AllowanceID = e.terms.AllowanceID
	row, err := next.Queue(ctx, tx, payer, e.CompanyID)
	if err != nil {
		return err
	}
	return e.saveTrial(ctx, tx, row.ID, at, "")
}

func (e *evaluation) saveTrial(ctx context.Context, tx *store.Tx, runID string, at slot, result string) error {
	return tx.SaveEvaluationTrial(ctx, db.SaveEvaluationTrialParams{
		RunID: runID, EvaluationID: e.ID, TaskNumber: at.task, Round: at.round, IsCandidate: at.isCandidate, Result: result,
	})
}
