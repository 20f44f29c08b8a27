// Package skill keeps a company's skills as immutable versions, and their assignment to agents.
package skill

import (
	"context"
	"time"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Service holds the skill library's rules.
type Service struct {
	Store   *store.Store
	Content *blob.Content
}

// Skill is a skill as its newest version describes it.
type Skill struct {
	ID            string    `json:"id"`
	CompanyID     string    `json:"companyId"`
	Key           string    `json:"key"`
	Name          string    `json:"name"`
	Description   string    `json:"description"`
	VersionID     string    `json:"versionId"`
	VersionNumber int64     `json:"versionNumber"`
	Source        string    `json:"source"`
	CreatedAt     time.Time `json:"createdAt"`
	UpdatedAt     time.Time `json:"updatedAt"`
}

// Get returns one skill.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Skill, error) {
	skill, _, err := find(actor, id)(ctx, s.Store.Queries)
	return skill, err
}

// List returns a company's skills, oldest first.
func (s *Service) List(ctx context.Context, actor control.Actor, companyID string, p control.PageRequest) (control.Page[Skill], error) {
	return control.List(ctx, s.Store, actor, companyID, p, s.Store.ListSkills, func(row db.ListSkillsRow) (Skill, string) {
		return view(row.Skill, row.SkillVersion), row.Skill.ID
	})
}

// Delete removes a skill and its versions. Assignments of its key stay, and fail runs by name
// until they are removed or the key is imported again.
func (s *Service) Delete(ctx context.Context, actor control.Actor, id string) (Skill, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, skill Skill) (Skill, error) {
		if err := tx.DeleteSkill(ctx, skill.ID); err != nil {
			return Skill{}, err
		}
		return skill, audit.Record(ctx, tx, actor, skill.subject(), "deleted", audit.Named{Name: skill.Key})
	})
}

func find(actor control.Actor, id string) control.Finder[Skill] {
	return func(ctx context.Context, q *db.Queries) (Skill, string, error) {
		row, err := q.GetSkill(ctx, control.CleanID(id))
		return view(row.Skill, row.SkillVersion), row.Skill.CompanyID, actor.Visible("skill", row.Skill.CompanyID, err)
	}
}

func (s Skill) subject() audit.Subject {
	return audit.Subject{CompanyID: s.CompanyID, Type: "skill", ID: s.ID}
}

func view(skill db.Skill, latest db.SkillVersion) Skill {
	return Skill{
		ID: skill.ID, CompanyID: skill.CompanyID, Key: skill.Key, Name: latest.Name, Description: latest.Description,
		VersionID: latest.ID, VersionNumber: latest.Number, Source: latest.Source,
		CreatedAt: control.Time(skill.CreatedAt), UpdatedAt: control.Time(skill.UpdatedAt),
	}
}
