package issue

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// checkReach keeps an agent from deciding on work in a repository that it was not given: for a run
// that of its own issue, and for a key any in which its agent has another issue.
func checkReach(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Issue) error {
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

// checkStaysBudgeted keeps an agent from taking work out of the project whose budget holds it.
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

// Owns reports whether the issue is the agent's own to arrange: a run's issue or a sub-issue of that,
// or one that a key's agent is assigned.
func Owns(agent control.Actor, row db.Issue) bool {
	if agent.Run == nil {
		return ptr.Value(row.AssigneeAgentID) == agent.AgentID
	}
	return row.ID == agent.Run.IssueID || ptr.Value(row.ParentID) == agent.Run.IssueID
}
