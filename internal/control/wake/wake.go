// Package wake asks for runs to start and to stop. Any package does so inside its own write,
// so the request is stored together with its cause.
package wake

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Reason says why an agent is woken. It becomes the run's wakeReason.
type Reason string

// The reasons for a wake.
const (
	Assigned       Reason = "assigned"
	Comment        Reason = "comment"
	Reopened       Reason = "reopened"
	BlockersDone   Reason = "blockers_done"
	ChildrenClosed Reason = "children_closed"
)

// Assignee wakes the issue's agent, if it has one and the issue is open to work.
// Wakes that wait for the same agent and issue merge.
func Assignee(ctx context.Context, tx *store.Tx, actor control.Actor, issue db.Issue, reason Reason) error {
	if issue.AssigneeAgentID == nil || issue.Status == control.IssueBacklog || control.Closed(issue.Status) {
		return nil
	}
	if actor.Run != nil && actor.Run.IssueID == issue.ID && actor.AgentID == *issue.AssigneeAgentID {
		return nil
	}
	if reason == Comment {
		agent, err := tx.GetAgent(ctx, *issue.AssigneeAgentID)
		if err != nil || !agent.WakeOnDemand {
			return err
		}
	}
	tx.Notify(store.TopicWakes)
	return tx.UpsertWake(ctx, db.UpsertWakeParams{
		IssueID: issue.ID, AgentID: *issue.AssigneeAgentID, CompanyID: issue.CompanyID,
		Reason: string(reason), ResponsibleUserID: actor.Responsible(), CreatedAt: tx.Now,
	})
}
