package control

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Binding is a run's permission to act. It is valid while the run is running and has not been asked to stop, its agent is
// active and, for an assignee's run, the issue is still assigned to that agent, or to the one whose fallback it is.
type Binding db.GetBindingRow

// Bind reads the run's binding, and fails if it is no longer valid. It ignores the lease's expiry time: an overdue lease can
// still be renewed, for example after the machine slept, and no other run gets the issue until this one has ended.
func Bind(ctx context.Context, q *db.Queries, runID string) (*Binding, error) {
	row, err := q.GetBinding(ctx, runID)
	if store.IsNoRows(err) {
		return nil, NotBound("the run, its task or its agent is gone")
	}
	if err != nil {
		return nil, err
	}
	switch {
	case row.Status != enum.RunRunning:
		return nil, NotBound("the run has ended")
	case row.StopReason != "":
		return nil, NotBound(row.StopReason)
	case row.AgentStatus != enum.AgentActive:
		return nil, NotBound("the agent is " + string(row.AgentStatus))
	case row.Role == enum.RoleAssignee && ptr.Value(row.AssigneeAgentID) != cmp.Or(row.StandsInFor, row.AgentID):
		return nil, NotBound("the task is no longer assigned to this agent")
	}
	return (*Binding)(&row), nil
}

// NotBound is the error for any call by a run whose binding is no longer valid.
func NotBound(why string) error {
	return fault.New(fault.BindingNotAuthorized, "this run may no longer act: %s; stop working", why)
}

// Actor returns the Actor that represents the run when it calls a service method.
func (b *Binding) Actor() Actor {
	actor := Actor{Type: ActorAgent, AgentID: b.AgentID, CompanyID: b.CompanyID, Run: b, Chain: b.Chain, AllowanceID: b.AllowanceID}
	if !b.isSealed() {
		actor.reach = store.Reach(b.Reach)
	}
	return actor
}

// isSealed is true for a trial of an evaluation. Its project holds the answer to its task, so it reaches only its own issue and run.
func (b *Binding) isSealed() bool { return b.WakeReason == string(enum.TrialEvaluation) }

// Mode returns the stricter of two work modes: the one the run was admitted with, and its issue's current one.
func (b *Binding) Mode() enum.WorkMode {
	byStrictness := []enum.WorkMode{enum.ModeStandard, enum.ModePlanning, enum.ModeAsk}
	return byStrictness[max(slices.Index(byStrictness, b.WorkMode), slices.Index(byStrictness, b.IssueWorkMode))]
}

// HasTool reports whether the named built-in tool is one of the run's pinned tools.
func (b *Binding) HasTool(tool string) bool {
	return slices.Contains(strings.Fields(b.ToolNames), tool)
}

// RefuseIfContained returns an error if the run is contained: a trial that may change only its own issue. what names the
// refused action.
func (b *Binding) RefuseIfContained(what string) error {
	if !b.Contained {
		return nil
	}
	return fault.New(fault.ReplayRestricted, "%s is refused: this run is a trial, and may change only its own task, %s; go on without it",
		what, b.IssueIdentifier)
}
