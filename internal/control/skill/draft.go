package skill

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// draft is a version whose files are stored, and whose rows are not.
type draft struct {
	key, name, description string
	origin                 Origin
	content                stored
	warnings               []string
}

// save makes the draft its key's newest version, unless it is that already. Either way updates now read its origin.
// It returns the draft's warnings, and those about what it replaces.
func (d draft) save(ctx context.Context, tx *store.Tx, actor control.Actor, companyID string) (Outcome, []string, error) {
	row, err := tx.GetSkillByKey(ctx, companyID, d.key)
	current, status := record(row), StatusUpdated
	origin, content := jsonx.Encode(d.origin), jsonx.Encode(d.content)
	switch {
	case store.IsNoRows(err):
		current.Skill, status = db.Skill{ID: store.NewID(), CompanyID: companyID, Key: d.key, CreatedAt: tx.Now}, StatusCreated
	case err != nil:
		return Outcome{}, nil, err
	case current.SkillVersion.Content == content:
		status = StatusUnchanged
	default:
		d.warnings = slices.Concat(d.warnings, d.surprises(current))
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
			return Outcome{}, nil, err
		}
	}
	skill, err := current.view()
	return Outcome{Skill: skill, Status: status}, d.warnings, err
}

// surprises are the ways in which the draft is more than the next version of the key's skill.
func (d draft) surprises(current record) (warnings []string) {
	was, _ := jsonx.Decode[Origin](current.Skill.Origin) // view reports a damaged one
	if was.place() != d.origin.place() {
		warnings = append(warnings, fmt.Sprintf("%s: this replaces the skill from %s for every agent that is not pinned to a version; "+
			"to keep both, import one under a key of its own", d.key, was.place()))
	}
	if was.As != d.origin.As {
		warnings = append(warnings, fmt.Sprintf("%s: it was a %s and is now a %s, so its agents get other files; "+
			"import it as %[2]s to undo that", d.key, was.As, d.origin.As))
	}
	if name := current.SkillVersion.Name; name != d.name {
		warnings = append(warnings, fmt.Sprintf("%s: its name changed from %s to %s; "+
			"the runs of an agent that has another skill of that name will fail", d.key, name, d.name))
	}
	return warnings
}

// giveWay keeps the draft from changing a skill that came from somewhere else: it takes a key of its
// own, or, if the content is the same, that skill's origin.
func (d *draft) giveWay(ctx context.Context, tx *store.Tx, companyID string) error {
	row, err := tx.GetSkillByKey(ctx, companyID, d.key)
	if store.IsNoRows(err) {
		return nil
	}
	if err != nil {
		return err
	}
	other, err := jsonx.Decode[Origin](row.Skill.Origin)
	switch {
	case other.place() == d.origin.place() && other.As == d.origin.As && other.Ref == d.origin.Ref:
	case row.SkillVersion.Content == jsonx.Encode(d.content):
		d.origin = other
	default:
		d.key += "-" + manifest.Digest([]byte(d.origin.place()))[:6]
	}
	return err
}

func (r record) write(ctx context.Context, tx *store.Tx, actor control.Actor, status ImportStatus) error {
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
