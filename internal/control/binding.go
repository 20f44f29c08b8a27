package control

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Binding is a run's right to act: the run is running, its issue is still its agent's,
// and the agent is active.
type Binding db.GetBindingRow

// Bind reads the run's binding, and refuses if it no longer holds. The lease's time has no part in that: an overdue
// lease can still be renewed, as after a sleep, and the issue passes to another run only once this one has ended.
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
	case row.Role == enum.RoleAssignee && ptr.Value(row.AssigneeAgentID) != row.AgentID:
		return nil, NotBound("the task is no longer assigned to this agent")
	}
	return (*Binding)(&row), nil
}

// NotBound is the refusal of every call of a run whose binding does not hold.
func NotBound(why string) error {
	return fault.New(fault.BindingNotAuthorized, "this run may no longer act: %s; stop working", why)
}

// Actor is the run as a caller.
func (b *Binding) Actor() Actor {
	return Actor{Type: ActorAgent, AgentID: b.AgentID, CompanyID: b.CompanyID, Run: b, Chain: b.Chain}
}

// Mode is the stricter of the mode that the run was admitted in and its issue's present one.
func (b *Binding) Mode() enum.WorkMode {
	byStrictness := []enum.WorkMode{enum.ModeStandard, enum.ModePlanning, enum.ModeAsk}
	return byStrictness[max(slices.Index(byStrictness, b.WorkMode), slices.Index(byStrictness, b.IssueWorkMode))]
}

// HasTool reports whether the run's context holds a built-in tool.
func (b *Binding) HasTool(tool string) bool {
	return slices.Contains(strings.Fields(b.ToolNames), tool)
}

// RefuseIfContained refuses a contained run, which is a replay's, something that would reach past its own issue.
func (b *Binding) RefuseIfContained(what string) error {
	if !b.Contained {
		return nil
	}
	return fault.New(fault.ReplayRestricted, "%s is refused: this run is a replay, and may change only its own task, %s; go on without it",
		what, b.IssueIdentifier)
}
