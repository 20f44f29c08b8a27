package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// An agent's reach is the set of projects that it may see and change. To the agent, all else does not exist. This file decides
// that for one entity. A list applies the same rule in its SQL, so that its pages are full.

// sharedKinds are the kinds of entity that belong to no project, and that every agent of the company therefore sees.
// Visible hides any other kind from agents.
var sharedKinds = []string{
	"agent", "company", "connection", "connector", "forge", "key", "runner", "runtime", "secret", "skill", "token", "user", "webhook",
}

// Reach returns the projects that the actor may see and change. Only an agent's are limited.
func (a Actor) Reach() store.Reach {
	if !a.IsAgent() {
		return store.AllProjects
	}
	// An agent whose projects are unknown must reach none, and no project has this id.
	return cmp.Or(a.reach, store.ReachOf("unknown"))
}

// Reaches reports whether the project is in the actor's reach. Nil stands for the issues that have no project.
func (a Actor) Reaches(projectID *string) bool { return a.Reach().Has(ptr.Value(projectID)) }

// VisibleInReach is like Visible, for an entity that belongs to a project. row is its database row. It also returns NotFound
// if the entity is outside the actor's reach.
func (a Actor) VisibleInReach(ctx context.Context, q *db.Queries, kind string, row any, companyID string, lookup error) error {
	if err := Found(kind, lookup); err != nil {
		return err
	}
	visible := a.Sees(companyID)
	if visible && a.IsAgent() {
		var err error
		if visible, err = a.reachesRow(ctx, q, row); err != nil {
			return Found(kind, err)
		}
	}
	if !visible {
		return NotFound(kind)
	}
	return nil
}

// reachesRow reports whether an entity is in the actor's reach. A type of row that is not named here never is.
func (a Actor) reachesRow(ctx context.Context, q *db.Queries, row any) (bool, error) {
	switch row := row.(type) {
	case db.Project:
		return a.Reaches(&row.ID), nil
	case db.Issue:
		return a.ReachesIssueIn(row.ID, row.ProjectID), nil
	case db.Evaluation:
		return a.Reaches(&row.ProjectID), nil
	case db.Routine:
		return a.Reaches(row.ProjectID), nil
	case db.Budget:
		return row.ProjectID == nil || a.Reaches(row.ProjectID), nil
	case db.Comment:
		return a.ReachesIssue(ctx, q, row.IssueID)
	case db.RoutineTrigger:
		return a.reachesRoutine(ctx, q, row.RoutineID)
	case db.Document:
		if row.RoutineID != nil {
			return a.reachesRoutine(ctx, q, *row.RoutineID)
		}
		return a.ReachesIssue(ctx, q, ptr.Value(row.IssueID))
	case db.Run:
		return a.ReachesRun(ctx, q, row.ID)
	case db.Replay:
		return a.ReachesRun(ctx, q, row.RunID)
	case db.Approval:
		return a.ReachesRun(ctx, q, row.RunID)
	case db.Asset:
		return a.reachesAsset(ctx, q, row)
	case db.Notice:
		return a.reachesNotice(ctx, q, row)
	}
	return false, nil
}

// ReachesIssue reports whether the issue is in the actor's reach. An issue that is gone is not.
func (a Actor) ReachesIssue(ctx context.Context, q *db.Queries, id string) (bool, error) {
	projectID, err := q.GetIssueProject(ctx, id)
	if store.IsNoRows(err) {
		return false, nil
	}
	return err == nil && a.ReachesIssueIn(id, projectID), err
}

// ReachesIssueIn is ReachesIssue for a caller that knows the issue's project.
func (a Actor) ReachesIssueIn(id string, projectID *string) bool {
	return a.Reaches(projectID) || a.Run != nil && a.Run.isSealed() && a.Run.IssueID == id
}

// ReachesRun reports whether the actor reaches every project that the run was admitted with. Reaching the project of its
// issue is not enough, since its transcript holds whatever it read in the others.
func (a Actor) ReachesRun(ctx context.Context, q *db.Queries, id string) (bool, error) {
	if a.Run != nil && a.Run.isSealed() {
		return a.Run.ID == id, nil
	}
	projectIDs, err := q.ListAdmittedProjects(ctx, id)
	return len(projectIDs) > 0 && !slices.ContainsFunc(projectIDs, func(id string) bool { return !a.Reaches(&id) }), err
}

func (a Actor) reachesRoutine(ctx context.Context, q *db.Queries, id string) (bool, error) {
	routine, err := q.GetRoutine(ctx, id)
	return err == nil && a.Reaches(routine.ProjectID), err
}

// reachesAsset places an attachment with its issue, and any other file with the run that made it. The rest have no project.
func (a Actor) reachesAsset(ctx context.Context, q *db.Queries, row db.Asset) (bool, error) {
	switch {
	case row.IssueID != nil:
		return a.ReachesIssue(ctx, q, *row.IssueID)
	case row.RunID != nil:
		return a.ReachesRun(ctx, q, *row.RunID)
	}
	return a.Reaches(nil), nil
}

// reachesNotice places a notice with what it is about. A quarantine is about a connection, which the company shares.
func (a Actor) reachesNotice(ctx context.Context, q *db.Queries, row db.Notice) (_ bool, err error) {
	var subject any
	switch {
	case row.IssueID != nil:
		return a.ReachesIssue(ctx, q, *row.IssueID)
	case row.ApprovalID != nil:
		subject, err = q.GetApproval(ctx, *row.ApprovalID)
	case row.BudgetID != nil:
		subject, err = q.GetBudget(ctx, *row.BudgetID)
	default:
		return row.Kind == "quarantine", nil
	}
	if err != nil {
		return false, err
	}
	return a.reachesRow(ctx, q, subject)
}

// reachParams are the parameters of a query for a page of a company's rows within a reach.
type reachParams = struct {
	CompanyID string
	After     string
	Reach     string
	Max       int64
}

// InReach adapts a query that filters by reach, so that List can call it for the actor.
func InReach[P ~reachParams, R any](actor Actor, query func(context.Context, P) ([]R, error)) ByID[R] {
	return func(ctx context.Context, companyID, after string, limit int64) ([]R, error) {
		return query(ctx, P(reachParams{CompanyID: companyID, After: after, Reach: string(actor.Reach()), Max: limit}))
	}
}

// WithReach returns the agent, limited to the given projects.
func (a Actor) WithReach(reach store.Reach) Actor {
	a.reach = reach
	return a
}
