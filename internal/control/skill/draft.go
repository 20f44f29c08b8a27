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

// draft is a version whose files are in the blob store, but which is not in the database yet.
type draft struct {
	key, name, description string
	origin                 Origin
	content                versionContent
	warnings               []string
}

// save stores the draft as the newest version of the skill with its key, unless that version has the same content. In both
// cases the draft's origin becomes the one that later updates read. save returns the draft's warnings and any
// replacementWarnings.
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
		d.warnings = slices.Concat(d.warnings, d.replacementWarnings(current))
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

// replacementWarnings warns if the draft differs from the existing skill in its source, its import mode or its name, since
// then it is more than a routine update.
func (d draft) replacementWarnings(current record) (warnings []string) {
	was, _ := jsonx.Decode[Origin](current.Skill.Origin) // if the origin is damaged, record.view reports it
	if was.location() != d.origin.location() {
		warnings = append(warnings, fmt.Sprintf("%s: this replaces the skill from %s for every agent that is not pinned to a version; "+
			"to keep both, import one under a key of its own", d.key, was.location()))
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

// avoidKeyCollision keeps the draft from replacing a skill that has the same key but another origin. If their content is
// equal, the draft takes that skill's origin, so that saving it changes nothing. Otherwise its key gets a suffix.
func (d *draft) avoidKeyCollision(ctx context.Context, tx *store.Tx, companyID string) error {
	row, err := tx.GetSkillByKey(ctx, companyID, d.key)
	if store.IsNoRows(err) {
		return nil
	}
	if err != nil {
		return err
	}
	other, err := jsonx.Decode[Origin](row.Skill.Origin)
	switch {
	case other.location() == d.origin.location() && other.As == d.origin.As && other.Ref == d.origin.Ref:
	case row.SkillVersion.Content == jsonx.Encode(d.content):
		d.origin = other
	default:
		d.key += "-" + manifest.Digest([]byte(d.origin.location()))[:6]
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
