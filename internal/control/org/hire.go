package org

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
)

// Hire is a run's request for a new agent. It has no fields that could run a command on a host.
type Hire struct {
	Name         string `json:"name" minLength:"1" maxLength:"100" doc:"Unique in the company"`
	Role         string `json:"role,omitempty" maxLength:"200" doc:"Its kind of work, such as reviewer"`
	Title        string `json:"title,omitempty" maxLength:"200"`
	Instructions string `json:"instructions,omitempty" maxLength:"65536" doc:"Its standing instructions, in Markdown"`
}

// PreparedHire is a hire whose instructions are stored.
type PreparedHire struct {
	Hire
	instructions revision
}

// PrepareHire stores the new agent's instructions. That is slow, so it is done before the transaction.
func (s *Service) PrepareHire(ctx context.Context, hire Hire) (p PreparedHire, err error) {
	p.Hire = hire
	if hire.Instructions != "" {
		p.instructions.Status, p.instructions.EntryPath = enum.RevisionCommitted, DefaultEntryPath
		p.instructions.ref, err = s.saveFiles(ctx, DefaultEntryPath, map[string]string{DefaultEntryPath: hire.Instructions})
	}
	return p, err
}

// Insert creates the agent inside the caller's transaction. The new agent reports to the run's agent and inherits its
// provider, model, effort and repositoryConfig, but not its command, variables, secrets, home or fallback.
// It cannot run until it is approved.
func (p PreparedHire) Insert(ctx context.Context, tx *store.Tx, run control.Actor) (Agent, error) {
	manager, _, err := FindAgent(run, run.AgentID)(ctx, tx.Queries)
	if err != nil {
		return Agent{}, err
	}
	agent := DefaultAgent()
	agent.ID, agent.CompanyID, agent.Status = store.NewID(), run.CompanyID, enum.AgentPendingApproval
	agent.Name, agent.Role, agent.Title, agent.ReportsTo = p.Name, p.Role, p.Title, &manager.ID
	agent.Provider, agent.Model = manager.Provider, manager.Model
	agent.Effort, agent.RepositoryConfig = manager.Effort, manager.RepositoryConfig
	if err := checkName(ctx, tx, &agent); err != nil {
		return Agent{}, err
	}
	if agent, err = saveAgent(ctx, tx, agent); err != nil {
		return Agent{}, err
	}
	if err := audit.Record(ctx, tx, run, agent.subject(), "created", audit.Named{Name: agent.Name}); err != nil || p.Instructions == "" {
		return agent, err
	}
	// Leave the run out of the revision: a run id there means that the run edited its own agent's instructions.
	run.Run = nil
	_, err = addRevision(ctx, tx, run, agent.CompanyID, agent.ID, p.instructions)
	return agent, err
}
