package org

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

// PauseAgent cancels the agent's live runs and prevents new runs. The interrupted work continues when the agent is resumed.
func (s *Service) PauseAgent(ctx context.Context, actor control.Actor, id string) (Agent, error) {
	return s.setStatus(ctx, actor, id, enum.AgentPaused, "paused")
}

// ResumeAgent makes a paused agent active.
func (s *Service) ResumeAgent(ctx context.Context, actor control.Actor, id string) (Agent, error) {
	return s.setStatus(ctx, actor, id, enum.AgentActive, "resumed")
}

// TerminateAgent cancels the agent's live runs and retires it for good.
func (s *Service) TerminateAgent(ctx context.Context, actor control.Actor, id string) (Agent, error) {
	return s.setStatus(ctx, actor, id, enum.AgentTerminated, "terminated")
}

func (s *Service) setStatus(ctx context.Context, actor control.Actor, id string, status enum.AgentStatus, verb string) (Agent, error) {
	return control.Change(ctx, s.Store, actor, FindAgent(actor, id), func(ctx context.Context, tx *store.Tx, agent Agent) (Agent, error) {
		switch {
		case agent.Status == status:
			return agent.redactedFor(actor), nil
		case agent.Status == enum.AgentTerminated:
			return Agent{}, fault.New(fault.Conflict, "%s is terminated, which is final; create a new agent", agent.Name)
		case agent.Status == enum.AgentPendingApproval:
			return Agent{}, fault.New(fault.Conflict, "%s waits for approval; approve or reject its hire", agent.Name)
		case status == enum.AgentTerminated && !actor.IsOwnerOrOperator():
			return Agent{}, fault.New(fault.Forbidden, "only an owner may terminate an agent; pause it instead")
		}
		agent.Status = status
		agent, err := saveAgent(ctx, tx, agent)
		if err != nil {
			return Agent{}, err
		}
		tx.Notify(store.TopicWakes)
		if status != enum.AgentActive {
			if err := cancelRuns(ctx, tx, actor, agent, "the agent was "+verb); err != nil {
				return Agent{}, err
			}
		}
		return agent.redactedFor(actor), audit.Record(ctx, tx, actor, agent.subject(), verb, nil)
	})
}

// cancelRuns cancels the agent's live runs, and those in which a fallback stands in for it. If the agent is being paused, it
// also queues a wake for each issue that the agent was working on as the assignee, so that the work continues when the agent
// is resumed. Work that the agent did as a fallback goes back to the issue's assignee at once.
func cancelRuns(ctx context.Context, tx *store.Tx, actor control.Actor, agent Agent, reason string) error {
	live, err := tx.ListLiveRuns(ctx, agent.CompanyID, agent.ID)
	if err != nil {
		return err
	}
	for _, run := range live {
		if err := wake.CancelRun(ctx, tx, actor, run, reason); err != nil {
			return err
		}
		goesOn := agent.Status == enum.AgentPaused || wake.FirstChoice(run) != agent.ID
		if !goesOn || run.Role != enum.RoleAssignee || run.StopReason != "" {
			continue
		}
		issue, err := tx.GetIssue(ctx, run.IssueID)
		if err != nil {
			return err
		}
		if err := wake.Assignee(ctx, tx, actor, issue, wake.Reopened); err != nil {
			return err
		}
	}
	return nil
}
