// Package skill keeps a company's skills as immutable versions, and their assignment to agents.
//
// An import has three steps. First it scans the source, which finds every problem before anything is stored. Then it stores
// the valid skills' files, and builds for each the bundle that a provider sees. Last, one transaction records the versions.
package skill

import (
	"context"
	"time"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Service manages the skill library.
type Service struct {
	Store   *store.Store
	Content *blob.Content
	// Folders saves bundles. It must write to the same blob store as Content.
	Folders *bundle.FolderCache
	// TempDir is where sources are unpacked.
	TempDir string
	// Sign computes a MAC with a key that only the servers have.
	Sign func([]byte) string
}

// Skill describes a skill by its newest version, together with the origin from which updates are read.
type Skill struct {
	ID            string `json:"id"`
	CompanyID     string `json:"companyId"`
	Key           string `json:"key"`
	Name          string `json:"name"`
	Description   string `json:"description"`
	VersionID     string `json:"versionId"`
	VersionNumber int64  `json:"versionNumber"`
	Origin
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// record holds a skill's database row and the row of its newest version.
type record db.GetSkillRow

// Get returns one skill.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Skill, error) {
	found, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Skill{}, err
	}
	return found.view()
}

// List returns a company's skills, oldest first.
func (s *Service) List(ctx context.Context, actor control.Actor, companyID string, p control.PageRequest) (control.Page[Skill], error) {
	skills := control.MapRows(s.Store.ListSkills, func(row db.ListSkillsRow) (Skill, error) { return record(row).view() })
	return control.List(ctx, s.Store, actor, companyID, p, skills, func(skill Skill) (Skill, string) { return skill, skill.ID })
}

// Delete removes a skill and its versions. Agents keep their assignments of its key, and their runs fail with an error that
// names the skill, until the assignment is removed or the key is imported again.
func (s *Service) Delete(ctx context.Context, actor control.Actor, id string) (Skill, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, found record) (Skill, error) {
		if err := tx.DeleteSkill(ctx, found.Skill.ID); err != nil {
			return Skill{}, err
		}
		if err := audit.Record(ctx, tx, actor, found.subject(), "deleted", audit.Named{Name: found.Skill.Key}); err != nil {
			return Skill{}, err
		}
		return found.view()
	})
}

func find(actor control.Actor, id string) control.Finder[record] {
	return func(ctx context.Context, q *db.Queries) (record, string, error) {
		row, err := q.GetSkill(ctx, control.CleanID(id))
		return record(row), row.Skill.CompanyID, actor.Visible("skill", row.Skill.CompanyID, err)
	}
}

func (r record) subject() audit.Subject {
	return audit.Subject{CompanyID: r.Skill.CompanyID, Type: "skill", ID: r.Skill.ID}
}

func (r record) view() (Skill, error) {
	origin, err := jsonx.Decode[Origin](r.Skill.Origin)
	return Skill{
		ID: r.Skill.ID, CompanyID: r.Skill.CompanyID, Key: r.Skill.Key, Name: r.SkillVersion.Name, Description: r.SkillVersion.Description,
		VersionID: r.SkillVersion.ID, VersionNumber: r.SkillVersion.Number, Origin: origin,
		CreatedAt: store.Time(r.Skill.CreatedAt), UpdatedAt: store.Time(r.Skill.UpdatedAt),
	}, err
}
