package org

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// checkProjects returns the ids for an agent's sandbox.projects in their stored form: cleaned, sorted and without repeats.
// Each must be a project of the company.
func checkProjects(ctx context.Context, tx *store.Tx, companyID string, given []string) (ids []string, _ error) {
	for _, id := range given {
		project, err := tx.GetProjectBrief(ctx, control.CleanID(id))
		if err := control.CheckReference("sandbox.projects", "project", project.CompanyID == companyID, err); err != nil {
			return nil, err
		}
		ids = append(ids, project.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// ForgetProject takes a deleted project out of every agent's sandbox.projects, inside the caller's transaction.
func ForgetProject(ctx context.Context, tx *store.Tx, companyID, projectID string) error {
	agents, err := control.MapRows(tx.ListAgents, viewAgent)(ctx, companyID, "", control.Highest)
	if err != nil {
		return err
	}
	for _, agent := range agents {
		at := slices.Index(agent.Sandbox.Projects, projectID)
		if at < 0 {
			continue
		}
		agent.Sandbox.Projects = slices.Delete(agent.Sandbox.Projects, at, at+1)
		if _, err := saveAgent(ctx, tx, agent); err != nil {
			return err
		}
	}
	return nil
}

// reachOfKey returns the projects that an agent's key may see and change: those in which the agent is the assignee of an
// issue, those that the operator has named for it, and the issues that have no project.
func reachOfKey(ctx context.Context, q *db.Queries, key control.Actor) (store.Reach, error) {
	agent, _, err := FindAgent(key, key.AgentID)(ctx, q)
	if err != nil {
		return "", err
	}
	assigned, err := q.ListAssignedProjects(ctx, key.CompanyID, key.AgentID)
	return store.ReachOf(store.NoProject, slices.Concat(assigned, agent.Sandbox.Projects)...), err
}
