// Package wake requests that runs start and stop. Other packages call it inside their own transaction, so the request is
// committed together with the change that caused it.
package wake

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Reason says why an agent is woken. It becomes the run's wakeReason.
type Reason string

// The reasons for a wake.
const (
	Assigned       Reason = "assigned"
	Comment        Reason = "comment"
	Mention        Reason = "mention"
	Answer         Reason = "answer"
	Decided        Reason = "approval_decided"
	Reopened       Reason = "reopened"
	BlockersDone   Reason = "blockers_done"
	ChildrenClosed Reason = "children_closed"
	Resumed        Reason = "budget_released"
)

// OnlyForUnread reports whether a wake for this reason becomes obsolete once the agent has seen the person's comment or answer.
func (r Reason) OnlyForUnread() bool { return r == Comment || r == Answer }

// Assignee wakes the issue's assigned agent, if there is one and the issue is neither closed nor in the backlog.
func Assignee(ctx context.Context, tx *store.Tx, actor control.Actor, issue db.Issue, reason Reason) error {
	if issue.AssigneeAgentID == nil || issue.Status == enum.IssueBacklog || issue.Status.Closed() {
		return nil
	}
	return Agent(ctx, tx, actor, issue, *issue.AssigneeAgentID, reason)
}

// Agent wakes one agent on an issue. Pending wakes for the same agent and issue are merged into one.
func Agent(ctx context.Context, tx *store.Tx, actor control.Actor, issue db.Issue, agentID string, reason Reason) error {
	if actor.Run != nil && actor.Run.Contained {
		return nil
	}
	if actor.AgentID == agentID && (reason == Mention || actor.Run != nil && actor.Run.IssueID == issue.ID) {
		return nil
	}
	if actor.Run != nil && actor.Run.StandsInFor == agentID && actor.Run.IssueID == issue.ID {
		return nil
	}
	if reason.OnlyForUnread() || reason == Mention {
		agent, err := tx.GetAgent(ctx, agentID)
		if err != nil || !agent.WakeOnDemand {
			return err
		}
	}
	payer, err := payerOf(ctx, tx, actor, issue, reason)
	if err != nil {
		return err
	}
	tx.Notify(store.TopicWakes)
	return tx.UpsertWake(ctx, db.UpsertWakeParams{
		IssueID: issue.ID, AgentID: agentID, CompanyID: issue.CompanyID, AllowanceID: payer,
		Reason: string(reason), ResponsibleUserID: actor.Responsible(), Chain: actor.Chain, CreatedAt: tx.Now,
	})
}
