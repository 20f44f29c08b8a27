package issue

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// applyReferences sets the issue's fields that refer to other entities, after checking that each entity belongs to the same
// company and is within the actor's reach.
func applyReferences(ctx context.Context, tx *store.Tx, actor control.Actor, row *db.Issue, in Fields) error {
	assigned := ptr.Value(row.AssigneeAgentID)
	references := []struct {
		field   jsonx.Clearable
		column  **string
		resolve func(id string) (string, error)
	}{
		{in.ProjectID, &row.ProjectID, func(id string) (string, error) {
			project, err := tx.GetProjectBrief(ctx, control.CleanID(id))
			return project.ID, control.CheckReference("projectId", "project", project.CompanyID == row.CompanyID && actor.Reaches(&project.ID), err)
		}},
		{in.ParentID, &row.ParentID, func(id string) (string, error) {
			parent, err := Referenced(ctx, tx.Queries, actor, row.CompanyID, "parentId", id)
			return parent.ID, err
		}},
		{in.AssigneeAgentID, &row.AssigneeAgentID, func(id string) (_ string, err error) {
			row.AssigneeUserID = nil
			if id, err = assignableAgent(ctx, tx, row.CompanyID, id); err != nil || id == assigned {
				return id, err
			}
			return id, org.CheckDelegation(ctx, tx.Queries, actor, id)
		}},
		{in.AssigneeUserID, &row.AssigneeUserID, func(id string) (string, error) {
			row.AssigneeAgentID = nil
			return knownUser(ctx, tx, row.CompanyID, "assigneeUserId", id)
		}},
		{in.ResponsibleUserID, &row.ResponsibleUserID, func(id string) (string, error) {
			return knownUser(ctx, tx, row.CompanyID, "responsibleUserId", id)
		}},
	}
	if in.AssigneeAgentID.Value != nil && in.AssigneeUserID.Value != nil {
		return fault.New(fault.Invalid, "an issue has one assignee; give assigneeAgentId or assigneeUserId")
	}
	for _, reference := range references {
		reference.field.Apply(reference.column)
		if reference.field.Value == nil {
			continue
		}
		id, err := reference.resolve(*reference.field.Value)
		if err != nil {
			return err
		}
		*reference.column = &id
	}
	if !actor.Reaches(row.ProjectID) {
		return fault.New(fault.AdminRestricted, "projectId: an agent cannot take work out of its projects; leave projectId out")
	}
	return nil
}

func assignableAgent(ctx context.Context, tx *store.Tx, companyID, id string) (string, error) {
	agent, err := tx.GetAgent(ctx, control.CleanID(id))
	if err := control.CheckReference("assigneeAgentId", "agent", agent.CompanyID == companyID, err); err != nil {
		return "", err
	}
	if agent.Status == enum.AgentTerminated {
		return "", fault.New(fault.Conflict, "%s is terminated; assign another agent", agent.Name)
	}
	return agent.ID, nil
}

func knownUser(ctx context.Context, tx *store.Tx, companyID, field, id string) (string, error) {
	if id = control.CleanID(id); id == control.OperatorUserID || id == control.LocalUserID {
		return id, nil
	}
	user, err := tx.GetUser(ctx, id)
	return id, control.CheckReference(field, "user", user.CompanyID == companyID, err)
}

// applyRelations replaces the issue's blockers if the patch lists any. It fails if the new blockers or parent create a
// dependency cycle.
func applyRelations(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Issue, in Scheduling) error {
	if in.BlockedByIssueIDs != nil {
		if err := replaceBlockers(ctx, tx, actor, row, *in.BlockedByIssueIDs); err != nil {
			return err
		}
	}
	if in.BlockedByIssueIDs == nil && in.ParentID.Value == nil {
		return nil
	}
	return refuseCycle(ctx, tx, row)
}

// replaceBlockers sets the issue's blockers to ids. It keeps those outside the actor's reach, which the actor cannot name.
func replaceBlockers(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Issue, ids []string) error {
	kept, err := blockersOutOfReach(ctx, tx.Queries, actor, row.ID)
	if err != nil {
		return err
	}
	if err := tx.ClearBlockers(ctx, row.ID); err != nil {
		return err
	}
	for _, id := range kept {
		if err := tx.InsertBlocker(ctx, row.ID, id); err != nil {
			return err
		}
	}
	added := map[string]bool{}
	for _, id := range ids {
		blocker, err := Referenced(ctx, tx.Queries, actor, row.CompanyID, "blockedByIssueIds", id)
		if err == nil && !added[blocker.ID] {
			added[blocker.ID] = true
			err = tx.InsertBlocker(ctx, row.ID, blocker.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refuseCycle fails if the issue would wait for itself, through blockers and sub-issues. A sub-issue that is blocked by its
// own parent is a cycle too, since neither could ever be done.
func refuseCycle(ctx context.Context, tx *store.Tx, row db.Issue) error {
	seen := map[string]bool{}
	for queue := []string{row.ID}; len(queue) > 0; queue = queue[1:] {
		awaited, err := tx.ListAwaitedIDs(ctx, queue[0])
		if err != nil {
			return err
		}
		for _, id := range awaited {
			if id == row.ID {
				return fault.New(fault.Invalid, "blockedByIssueIds and parentId would form a cycle in which the issue waits for itself; "+
					"an issue waits for its blockers and its sub-issues")
			}
			if !seen[id] {
				seen[id] = true
				queue = append(queue, id)
			}
		}
	}
	return nil
}
