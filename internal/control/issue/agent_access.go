package issue

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// checkRepositoryAccess stops an agent from directing work in a repository that it was not given. A run may use only its own
// issue's project. An agent's key may use any project in which that agent has another issue.
func checkRepositoryAccess(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Issue) error {
	if !actor.IsAgent() || row.ProjectID == nil || actor.Run != nil && *row.ProjectID == ptr.Value(actor.Run.ProjectID) {
		return nil
	}
	if actor.Run == nil {
		if given, err := tx.AgentWorksInProject(ctx, row.ProjectID, &actor.AgentID, row.ID); given || err != nil {
			return err
		}
	}
	project, err := tx.GetProjectBrief(ctx, *row.ProjectID)
	if err == nil && project.Repository != "" {
		return fault.New(fault.AdminRestricted,
			"projectId: an agent cannot move work into, out of or within another project's repository; ask a person with report_progress")
	}
	return err
}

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
