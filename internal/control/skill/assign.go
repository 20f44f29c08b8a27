package skill

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Assignment gives an agent a skill.
type Assignment struct {
	Key       string  `json:"key" minLength:"1"`
	VersionID *string `json:"versionId,omitempty" doc:"Without one, each run gets the newest version"`
}

// Assign replaces an agent's skills.
func (s *Service) Assign(ctx context.Context, actor control.Actor, agentID string, skills []Assignment) ([]Assignment, error) {
	return control.Change(ctx, s.Store, actor, findAgent(actor, agentID), func(ctx context.Context, tx *store.Tx, agent db.Agent) ([]Assignment, error) {
		pins, err := resolve(ctx, tx.Queries, agent.CompanyID, skills)
		if err != nil {
			return nil, err
		}
		if err := tx.ClearAgentSkills(ctx, agent.ID); err != nil {
			return nil, err
		}
		for i, skill := range skills {
			if skill.VersionID != nil {
				skill.VersionID = &pins[i].VersionID
			}
			if err := tx.InsertAgentSkill(ctx, agent.ID, skill.Key, skill.VersionID); err != nil {
				return nil, err
			}
		}
		if err := audit.Record(ctx, tx, actor, audit.Subject{CompanyID: agent.CompanyID, Type: "agent", ID: agent.ID}, "skills_updated", struct {
			Skills []Assignment `json:"skills"`
		}{skills}); err != nil {
			return nil, err
		}
		return assignments(ctx, tx.Queries, agent.ID)
	})
}

// Assigned returns an agent's skills, sorted by key.
func (s *Service) Assigned(ctx context.Context, actor control.Actor, agentID string) ([]Assignment, error) {
	agent, _, err := findAgent(actor, agentID)(ctx, s.Store.Queries)
	if err != nil {
		return nil, err
	}
	return assignments(ctx, s.Store.Queries, agent.ID)
}

// Pin names the version of each of the agent's skills for a run's context.
func (s *Service) Pin(ctx context.Context, companyID, agentID string) ([]manifest.Skill, error) {
	skills, err := assignments(ctx, s.Store.Queries, agentID)
	if err != nil {
		return nil, err
	}
	return resolve(ctx, s.Store.Queries, companyID, skills)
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

func resolve(ctx context.Context, q *db.Queries, companyID string, skills []Assignment) ([]manifest.Skill, error) {
	pins := make([]manifest.Skill, len(skills))
	keyByName := map[string]string{}
	for i, skill := range skills {
		version, err := assignedVersion(ctx, q, companyID, skill)
		if err != nil {
			return nil, err
		}
		name := strings.ToLower(version.Name)
		if other, taken := keyByName[name]; taken {
			return nil, fault.New(fault.Conflict, "the skills %s and %s are both named %s; an agent can have only one of them", other, skill.Key, name)
		}
		keyByName[name] = skill.Key
		pins[i] = manifest.Skill{Key: skill.Key, RuntimeName: version.Name, VersionID: version.ID}
		if pins[i].Bundle, err = control.Decode[manifest.Bundle](version.Bundle); err != nil {
			return nil, err
		}
	}
	return pins, nil
}

func assignedVersion(ctx context.Context, q *db.Queries, companyID string, skill Assignment) (db.SkillVersion, error) {
	row, err := q.GetSkillByKey(ctx, companyID, skill.Key)
	if store.Missing(err) {
		return db.SkillVersion{}, fault.New(fault.NotFound, "the skill %s does not exist; import it, or take it off the agent", skill.Key)
	}
	if err != nil || skill.VersionID == nil {
		return row.SkillVersion, err
	}
	version, err := q.GetSkillVersion(ctx, control.CleanID(*skill.VersionID))
	if store.Missing(err) || err == nil && version.SkillID != row.Skill.ID {
		return version, fault.New(fault.NotFound, "the skill %s has no version %s; assign one that it has", skill.Key, *skill.VersionID)
	}
	return version, err
}

func findAgent(actor control.Actor, id string) control.Finder[db.Agent] {
	return func(ctx context.Context, q *db.Queries) (db.Agent, string, error) {
		row, err := q.GetAgent(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.Visible("agent", row.CompanyID, err)
	}
}
