package skill

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// draft is a version whose files are stored, and whose rows are not.
type draft struct {
	key, name, description string
	origin                 Origin
	content                stored
}

// save makes the draft its key's newest version, unless it is that already. Either way updates now read its origin.
func (d draft) save(ctx context.Context, tx *store.Tx, actor control.Actor, companyID string) (Outcome, error) {
	row, err := tx.GetSkillByKey(ctx, companyID, d.key)
	current, status := record(row), StatusUpdated
	origin, content := control.Encode(d.origin), control.Encode(d.content)
	switch {
	case store.Missing(err):
		current.Skill, status = db.Skill{ID: store.NewID(), CompanyID: companyID, Key: d.key, CreatedAt: tx.Now}, StatusCreated
	case err != nil:
		return Outcome{}, err
	case current.SkillVersion.Content == content:
		status = StatusUnchanged
	}
	if status != StatusUnchanged {
		current.SkillVersion = db.SkillVersion{
			ID: store.NewID(), SkillID: current.Skill.ID, Number: current.SkillVersion.Number + 1,
			Name: d.name, Description: d.description, Origin: origin, Content: content, CreatedAt: tx.Now,
		}
	}
	if status != StatusUnchanged || current.Skill.Origin != origin {
		current.Skill.Origin, current.Skill.LatestVersionID, current.Skill.UpdatedAt = origin, current.SkillVersion.ID, tx.Now
		if err := current.write(ctx, tx, actor, status); err != nil {
			return Outcome{}, err
		}
	}
	skill, err := current.view()
	return Outcome{Skill: skill, Status: status}, err
}

func (r record) write(ctx context.Context, tx *store.Tx, actor control.Actor, status string) error {
	if err := tx.SaveSkill(ctx, db.SaveSkillParams(r.Skill)); err != nil {
		return err
	}
	if status == StatusUnchanged {
		return audit.Record(ctx, tx, actor, r.subject(), "updated", audit.Changed{Fields: []string{"source"}})
	}
	if err := tx.InsertSkillVersion(ctx, db.InsertSkillVersionParams(r.SkillVersion)); err != nil {
		return err
	}
	return audit.Record(ctx, tx, actor, r.subject(), "imported", struct {
		Name      string `json:"name"`
		VersionID string `json:"versionId"`
	}{r.Skill.Key, r.SkillVersion.ID})
}
