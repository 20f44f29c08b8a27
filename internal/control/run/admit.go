package run

import (
	"cmp"
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/pin"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// admission is the data for a new run, which is prepared before the write transaction.
type admission struct {
	// agent is the wake's agent, or the fallback that takes over from it.
	agent org.Agent
	roleAndMode
	context pin.Built
	// buildErr says why the context could not be built.
	buildErr error
}

// admit turns a wake into a queued run, or drops it if there is no work.
func (s *Service) admit(ctx context.Context, w db.Wake) error {
	a, err := s.prepare(ctx, w)
	if store.IsNoRows(err) || fault.Is(err, fault.NotFound) {
		return nil // the issue or the agent was deleted, and the wake with it
	}
	if err != nil {
		return err
	}
	return s.Store.Write(ctx, w.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		w, on, ready, err := recheck(ctx, tx, w, a.roleAndMode)
		if !ready || err != nil {
			return err
		}
		return a.decide(ctx, tx, w, on)
	})
}

// decide deletes the wake if there is no work, holds it back if an allowance or a budget is exhausted, and otherwise queues its run.
func (a admission) decide(ctx context.Context, tx *store.Tx, w db.Wake, on db.Issue) error {
	next, err := continuationOf(ctx, tx.Queries, w, a.roleAndMode)
	if err != nil {
		return err
	}
	if agentFor(w, next) != a.agent.ID {
		tx.Notify(store.TopicWakes) // the context was built for another agent
		return nil
	}
	work, err := hasWork(ctx, tx, w, on, a.role)
	if err != nil {
		return err
	}
	if !work {
		return tx.DeleteWake(ctx, w.IssueID, w.AgentID)
	}
	if held, err := budget.Hold(ctx, tx, w, scopeOf(on, a.agent.ID)); held || err != nil {
		return err
	}
	if err := tx.DeleteWake(ctx, w.IssueID, w.AgentID); err != nil {
		return err
	}
	if w.Chain == 0 {
		if err := notice.Clear(ctx, tx, on.ID, notice.ChainStopped); err != nil {
			return err
		}
	}
	return a.queue(ctx, tx, w, on, next)
}

// agentFor returns the id of the agent that executes a wake's run. next is the wake's continuation, or nil.
func agentFor(w db.Wake, next *continuation) string {
	if next == nil {
		return w.AgentID
	}
	return next.agentID()
}

// prepare loads the wake's agent and builds the run's context. A permanent failure to build it is returned in buildErr.
func (s *Service) prepare(ctx context.Context, w db.Wake) (a admission, err error) {
	on, err := s.Store.GetIssue(ctx, w.IssueID)
	if err != nil {
		return a, err
	}
	a.roleAndMode = roleAndModeFor(w, on)
	next, err := continuationOf(ctx, s.Store.Queries, w, a.roleAndMode)
	if err != nil {
		return a, err
	}
	if a.agent, _, err = org.FindAgent(control.System, agentFor(w, next))(ctx, s.Store.Queries); err != nil || a.role == "" {
		return a, err
	}
	commented, err := s.Store.HasLineComments(ctx, on.ID)
	if err != nil {
		return a, err
	}
	a.context, a.buildErr = s.Pin.Build(ctx, a.agent, a.role, connection.RunScope{
		AgentID: a.agent.ID, Mode: a.mode, OriginConnectionID: on.OriginConnectionID, Forge: issue.ForgeOf(on),
		ResponsibleUserID: cmp.Or(w.ResponsibleUserID, on.ResponsibleUserID), HasLineComments: commented,
	})
	return a, retryError(ctx, a.buildErr)
}

// retryError returns a non-nil error if the work should be retried in the next dispatch round, because err is transient or
// ctx has ended. It returns nil if err is nil or permanent.
func retryError(ctx context.Context, err error) error {
	if ctx.Err() == nil && isTransient(err) {
		return err
	}
	return ctx.Err()
}

// isTransient reports whether a failure to prepare a run, such as a database outage, may go away on a retry. Any other
// failure ends the run, with the error as its reason.
func isTransient(err error) bool { return fault.Is(err, fault.Internal) || control.IsOutage(err) }

// recheck reads the wake again under the company's lock, and reports whether it is ready to be admitted. A wake that is not
// ready is left for a later dispatch round.
func recheck(ctx context.Context, tx *store.Tx, w db.Wake, prepared roleAndMode) (_ db.Wake, on db.Issue, ready bool, err error) {
	if w, err = tx.GetWake(ctx, w.IssueID, w.AgentID); err != nil {
		return w, on, false, ignoreMissing(err)
	}
	if _, err := tx.GetLiveRun(ctx, w.IssueID); !store.IsNoRows(err) {
		return w, on, false, err
	}
	agent, err := tx.GetAgent(ctx, w.AgentID)
	if err != nil {
		return w, on, false, err
	}
	on, err = tx.GetIssue(ctx, w.IssueID)
	if roleAndModeFor(w, on) != prepared {
		tx.Notify(store.TopicWakes) // the context was built for another role or mode
	}
	return w, on, agent.Status == enum.AgentActive && roleAndModeFor(w, on) == prepared, err
}

// ignoreMissing returns nil for a "no rows" error, and any other error unchanged.
func ignoreMissing(err error) error {
	if store.IsNoRows(err) {
		return nil
	}
	return err
}

// queue queues the wake's run, and sets the issue in progress. next is the wake's continuation, or nil.
func (a admission) queue(ctx context.Context, tx *store.Tx, w db.Wake, on db.Issue, next *continuation) (err error) {
	if next != nil && next.previous.AgentID == a.agent.ID {
		err = next.queueWithSameContext(ctx, tx, on)
	} else {
		var row db.Run
		if row, err = a.insert(ctx, tx, w, on, next); err != nil {
			return err
		}
		if a.buildErr != nil {
			return failToStart(ctx, tx, row, a.buildErr)
		}
		err = tx.InsertRunContext(ctx, row.ID, jsonx.Encode(a.context.Context))
	}
	if err != nil || a.role == enum.RoleConsulted {
		return err
	}
	return issue.Move(ctx, tx, control.System, on, enum.IssueInProgress)
}

// insert stores a run that is pinned to the newly built context.
func (a admission) insert(ctx context.Context, tx *store.Tx, w db.Wake, on db.Issue, next *continuation) (db.Run, error) {
	digest, tools := a.context.AggregateDigest, strings.Join(a.context.BuiltIn, " ")
	if next != nil {
		return next.insert(ctx, tx, on, digest, tools)
	}
	return insert(ctx, tx, on, db.InsertRunParams{
		CompanyID: on.CompanyID, IssueID: on.ID, IssueIdentifier: on.Identifier, AgentID: w.AgentID,
		Role: a.role, Chain: w.Chain + 1, WorkMode: a.mode, WakeReason: w.Reason, AllowanceID: w.AllowanceID,
		ResponsibleUserID: cmp.Or(w.ResponsibleUserID, on.ResponsibleUserID),
		Tries:             jsonx.Encode(attempts{}), ContextDigest: digest, ToolNames: tools,
		Facts: jsonx.Encode(Facts{Provider: a.agent.Provider, Model: a.agent.Model, Effort: a.agent.Effort, Timings: a.context.Timings}),
	})
}

// insert stores a queued run with its reach, logs it and counts it against its allowance and its budgets.
func insert(ctx context.Context, tx *store.Tx, on db.Issue, params db.InsertRunParams) (db.Run, error) {
	// The order of the ids decides which run was an issue's last, and so what its newest work is.
	newest, err := tx.GetNewestRunID(ctx, params.IssueID)
	if err != nil && !store.IsNoRows(err) {
		return db.Run{}, err
	}
	params.ID, params.CreatedAt = store.NewIDAfter(newest), tx.Now
	params.Contained = params.Contained || issue.ForgeOf(on).IsReview()
	row, err := tx.InsertRun(ctx, params)
	if err != nil {
		return row, err
	}
	if err := fixReach(ctx, tx, row, on); err != nil {
		return row, err
	}
	tx.Notify(store.TopicRuns)
	if err := record(ctx, tx, row, "queued", row.WakeReason); err != nil {
		return row, err
	}
	return row, chargeAdmission(ctx, tx, row, on)
}

// record appends an entry about the run to the activity log.
func record(ctx context.Context, tx *store.Tx, row db.Run, verb, reason string) error {
	return audit.Record(ctx, tx, control.System, audit.Subject{CompanyID: row.CompanyID, Type: "run", ID: row.ID}, verb, struct {
		Issue   string `json:"issue"`
		AgentID string `json:"agentId"`
		Reason  string `json:"reason,omitempty"`
	}{row.IssueIdentifier, row.AgentID, reason})
}
