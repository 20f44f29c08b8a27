package skill

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Patch changes a skill's key or the source that its updates are read from. It does not affect existing versions, which are
// immutable.
type Patch struct {
	Key    *string `json:"key,omitempty" maxLength:"200" doc:"Agents that have the skill keep it under the new key"`
	Source *string `json:"source,omitempty" minLength:"1" maxLength:"4096"`
	Ref    *string `json:"ref,omitempty" maxLength:"255" doc:"Empty for the default branch"`
	Path   *string `json:"path,omitempty" doc:"Where the skill's SKILL.md, or its folder, is in the source"`
}

// Edit applies a patch.
func (s *Service) Edit(ctx context.Context, actor control.Actor, id string, patch Patch) (Skill, error) {
	if patch.Source != nil {
		if _, _, err := find(actor, id)(ctx, s.Store.Queries); err != nil {
			return Skill{}, err
		}
		address, err := resolveAddress(ctx, actor, *patch.Source, s.TempDir)
		if err == nil {
			err = patch.setAddress(address)
		}
		if err != nil {
			return Skill{}, err
		}
	}
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, found record) (Skill, error) {
		origin, err := jsonx.Decode[Origin](found.Skill.Origin)
		if err == nil {
			err = patch.applyTo(actor, &origin)
		}
		if err == nil && patch.Key != nil {
			err = rename(ctx, tx, &found.Skill, *patch.Key)
		}
		if err != nil {
			return Skill{}, err
		}
		found.Skill.Origin, found.Skill.UpdatedAt = jsonx.Encode(origin), tx.Now
		if err := tx.SaveSkill(ctx, db.SaveSkillParams(found.Skill)); err != nil {
			return Skill{}, err
		}
		if err := audit.RecordUpdate(ctx, tx, actor, found.subject(), patch); err != nil {
			return Skill{}, err
		}
		return found.view()
	})
}

// setAddress moves what a pasted source says into the patch's other fields.
func (p *Patch) setAddress(address source.Address) error {
	if address.Name != "" {
		return fault.New(fault.Invalid, "source cannot choose a skill by @%.100s here; give the skill's folder as path", address.Name)
	}
	p.Source = &address.URL
	if address.Ref != "" && ptr.Value(p.Ref) == "" {
		p.Ref = &address.Ref
	}
	if address.Path != "" {
		p.Path = new(below(address, ptr.Value(p.Path)))
	}
	return nil
}

func (p Patch) applyTo(actor control.Actor, origin *Origin) (err error) {
	if p.Source == nil && p.Ref == nil && p.Path == nil {
		return nil
	}
	if p.Source != nil {
		origin.Source, origin.Upload = source.WithoutCredentials(strings.TrimSpace(*p.Source)), ""
	}
	ptr.Set(&origin.Ref, p.Ref)
	if p.Path != nil {
		if origin.Path, err = source.CleanPath(*p.Path); err != nil {
			return err
		}
	}
	origin.Commit = ""
	return origin.check(actor)
}

func rename(ctx context.Context, tx *store.Tx, row *db.Skill, key string) error {
	key, err := control.Name("key", key)
	if err != nil || key == row.Key {
		return err
	}
	if _, err := tx.GetSkillByKey(ctx, row.CompanyID, key); err == nil {
		return fault.New(fault.Conflict, "another skill has the key %s; choose another", key)
	} else if !store.IsNoRows(err) {
		return err
	}
	if assigned, err := tx.CountSkillAssignments(ctx, row.CompanyID, key); err != nil {
		return err
	} else if assigned > 0 {
		return fault.New(fault.Conflict,
			"agents are still assigned a deleted skill with the key %s; take it off them first, or choose another key", key)
	}
	old := row.Key
	row.Key = key
	return tx.RenameAssignedSkill(ctx, key, old, row.CompanyID)
}
