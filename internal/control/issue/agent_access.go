package issue

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// checkStaysBudgeted stops an agent from escaping a project's budget by moving work out of the project.
func checkStaysBudgeted(ctx context.Context, tx *store.Tx, actor control.Actor, from *string, row db.Issue) error {
	if !actor.IsAgent() || from == nil || *from == ptr.Value(row.ProjectID) {
		return nil
	}
	budgeted, err := tx.ProjectHasBudget(ctx, from)
	if budgeted {
		return fault.New(fault.AdminRestricted,
			"projectId: an agent cannot move work out of a project that has a budget; keep it in the project, or ask a person")
	}
	return err
}

// Owns reports whether the agent may schedule the issue. A run owns its own issue and that issue's sub-issues. An agent's
// key owns the issues that are assigned to the agent.
func Owns(agent control.Actor, row db.Issue) bool {
	if agent.Run == nil {
		return ptr.Value(row.AssigneeAgentID) == agent.AgentID
	}
	return row.ID == agent.Run.IssueID || ptr.Value(row.ParentID) == agent.Run.IssueID
}
