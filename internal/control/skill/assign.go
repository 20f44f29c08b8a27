package skill

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Assignment gives an agent a skill.
type Assignment struct {
	Key       string  `json:"key" minLength:"1"`
	VersionID *string `json:"versionId,omitempty" doc:"A version's id or number. Without one, each run gets the newest version"`
}

// Assign replaces an agent's skills.
func (s *Service) Assign(ctx context.Context, actor control.Actor, agentID string, skills []Assignment) ([]Assignment, error) {
	return control.Change(ctx, s.Store, actor, findAgent(actor, agentID),
		func(ctx context.Context, tx *store.Tx, agent db.Agent) ([]Assignment, error) {
			return Reassign(ctx, tx, actor, agent, skills)
		})
}

// Reassign is Assign inside the caller's transaction, in which agent must have been read.
func Reassign(ctx context.Context, tx *store.Tx, actor control.Actor, agent db.Agent, skills []Assignment) ([]Assignment, error) {
	resolved, err := validateAssignments(ctx, tx.Queries, agent, skills)
	if err != nil {
		return nil, err
	}
	if err := tx.ClearAgentSkills(ctx, agent.ID); err != nil {
		return nil, err
	}
	for _, skill := range resolved {
		if err := tx.InsertAgentSkill(ctx, agent.ID, skill.Key, skill.VersionID); err != nil {
			return nil, err
		}
	}
	if err := audit.Record(ctx, tx, actor, audit.Subject{CompanyID: agent.CompanyID, Type: "agent", ID: agent.ID}, "skills_updated", struct {
		Skills []Assignment `json:"skills"`
	}{resolved}); err != nil {
		return nil, err
	}
	return assignments(ctx, tx.Queries, agent.ID)
}

// validateAssignments checks an agent's new assignments, and returns them with version numbers replaced by ids. An
// assignment that the agent already has is accepted even if its skill was deleted, so that several broken ones can be fixed
// one at a time.
func validateAssignments(ctx context.Context, q *db.Queries, agent db.Agent, skills []Assignment) ([]Assignment, error) {
	current, err := assignments(ctx, q, agent.ID)
	if err != nil {
		return nil, err
	}
	resolved, keys := slices.Clone(skills), map[string]bool{}
	names := runtimeNames{}
	for i, skill := range skills {
		if keys[skill.Key] {
			return nil, fault.New(fault.Conflict, "the skill %s is listed twice; list it once", skill.Key)
		}
		keys[skill.Key] = true
		version, err := assignedVersion(ctx, q, agent.CompanyID, skill)
		if fault.Is(err, fault.NotFound) && slices.ContainsFunc(current, skill.equal) {
			continue
		}
		if err == nil {
			err = names.add(skill.Key, version.Name)
		}
		if err != nil {
			return nil, err
		}
		if skill.VersionID != nil {
			resolved[i].VersionID = &version.ID
		}
	}
	return resolved, nil
}

func (a Assignment) equal(b Assignment) bool {
	return a.Key == b.Key && ptr.Value(a.VersionID) == ptr.Value(b.VersionID)
}

// Assigned returns an agent's skills, sorted by key.
func (s *Service) Assigned(ctx context.Context, actor control.Actor, agentID string) ([]Assignment, error) {
	agent, _, err := findAgent(actor, agentID)(ctx, s.Store.Queries)
	if err != nil {
		return nil, err
	}
	return assignments(ctx, s.Store.Queries, agent.ID)
}

func assignments(ctx context.Context, q *db.Queries, agentID string) ([]Assignment, error) {
	rows, err := q.ListAgentSkills(ctx, agentID)
	skills := make([]Assignment, len(rows))
	for i, row := range rows {
		skills[i] = Assignment{Key: row.Key, VersionID: row.VersionID}
	}
	slices.SortFunc(skills, func(a, b Assignment) int { return cmp.Compare(a.Key, b.Key) })
	return skills, err
}

func assignedVersion(ctx context.Context, q *db.Queries, companyID string, skill Assignment) (db.SkillVersion, error) {
	row, err := q.GetSkillByKey(ctx, companyID, skill.Key)
	if store.IsNoRows(err) {
		return db.SkillVersion{}, fault.New(fault.NotFound, "the skill %s does not exist; import it, or take it off the agent", skill.Key)
	}
	if err != nil || skill.VersionID == nil {
		return row.SkillVersion, err
	}
	return findVersion(ctx, q, row.Skill, *skill.VersionID)
}

func findAgent(actor control.Actor, id string) control.Finder[db.Agent] {
	return func(ctx context.Context, q *db.Queries) (db.Agent, string, error) {
		row, err := q.GetAgent(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.Visible("agent", row.CompanyID, err)
	}
}
