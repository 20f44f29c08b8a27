package org

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

// Fallback takes over an agent's work when the vendor of its model refuses. Exactly one of its fields is set.
type Fallback struct {
	Model string `json:"model,omitempty" maxLength:"200" doc:"Another model, with the same program and endpoint"`
	Agent string `json:"agent,omitempty" maxLength:"100" doc:"Another agent, by id; in belay.yaml by name. Only the operator may add one"`
}

// checkFallback checks the agent's new list, and brings it into its stored form. Another agent has its own sandbox, projects and
// secrets, and would get this one's work with nobody asked, so only the operator may add one that was not listed before.
//
// Agents may list each other. That makes no cycle, since only the list of the agent that was given the work is ever read.
func checkFallback(ctx context.Context, tx *store.Tx, actor control.Actor, agent *Agent, before []Fallback) error {
	list := []Fallback{}
	for _, entry := range agent.Fallback {
		entry = Fallback{Model: strings.TrimSpace(entry.Model), Agent: control.CleanID(entry.Agent)}
		switch {
		case (entry.Model == "") == (entry.Agent == ""):
			return fault.New(fault.Invalid, "fallback: give each entry either a model or an agent")
		case entry.Agent == agent.ID:
			return fault.New(fault.Invalid, "fallback: an agent cannot take over from itself; name another agent, or a model")
		case slices.Contains(list, entry):
			return fault.New(fault.Invalid, "fallback: an entry is listed twice; remove one")
		case entry.Agent != "" && !slices.Contains(before, entry):
			if err := actor.RequireOperator("add an agent to fallback"); err != nil {
				return err
			}
			other, err := tx.GetAgent(ctx, entry.Agent)
			if err := control.CheckReference("fallback", "agent", other.CompanyID == agent.CompanyID, err); err != nil {
				return err
			}
			if other.Status == enum.AgentTerminated {
				return fault.New(fault.Conflict, "fallback: %s is terminated; name another agent", other.Name)
			}
		}
		list = append(list, entry)
	}
	agent.Fallback = list
	return nil
}

// forgetFallback takes a deleted agent out of every other agent's fallback.
func forgetFallback(ctx context.Context, tx *store.Tx, deleted Agent) error {
	agents, err := control.MapRows(tx.ListAgents, viewAgent)(ctx, deleted.CompanyID, "", control.Highest)
	if err != nil {
		return err
	}
	for _, agent := range agents {
		at := slices.Index(agent.Fallback, Fallback{Agent: deleted.ID})
		if at < 0 {
			continue
		}
		agent.Fallback = slices.Delete(agent.Fallback, at, at+1)
		if _, err := saveAgent(ctx, tx, agent); err != nil {
			return err
		}
	}
	return nil
}
