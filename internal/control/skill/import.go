package skill

import (
	"bytes"
	"context"
	"os"
	"path/filepath"

	"github.com/goccy/go-yaml"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// ImportRequest says where skills come from.
type ImportRequest struct {
	Source string `json:"source" minLength:"1" doc:"The absolute path of a skill's folder on the server"`
}

// Imported is what an import found.
type Imported struct {
	Skills   []Skill  `json:"skills"`
	Warnings []string `json:"warnings"`
	Errors   []string `json:"errors"`
}

type frontMatter struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description"`
}

// check refuses what no database holds, and a name that could not be the skill's folder in a run.
func (m frontMatter) check(dir string) error {
	if text := m.Name + " " + m.Description; control.Storable(text) != text {
		return fault.New(fault.Invalid, "the front matter of %s/SKILL.md holds NUL or bytes that are not UTF-8; remove them", dir)
	}
	if clean, err := bundle.CleanPath(m.Name); err != nil || filepath.Base(clean) != m.Name {
		return fault.New(fault.Invalid, "the name in %s/SKILL.md cannot be a folder's name; use letters, digits and hyphens", dir)
	}
	return nil
}

// Import stores a folder as a skill's newest version. Unchanged content makes no new one.
func (s *Service) Import(ctx context.Context, actor control.Actor, companyID string, in ImportRequest) (Imported, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return Imported{}, err
	}
	if err := actor.RequireOperator("import from a path on the server"); err != nil {
		return Imported{}, err
	}
	meta, ref, err := s.snapshot(ctx, in.Source)
	if err != nil {
		return Imported{}, err
	}
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Imported, error) {
		skill, err := saveVersion(ctx, tx, actor, companyID, db.SkillVersion{Name: meta.Name, Description: meta.Description, Source: in.Source, Bundle: control.Encode(ref)})
		return Imported{Skills: []Skill{skill}, Warnings: []string{}, Errors: []string{}}, err
	})
}

func (s *Service) snapshot(ctx context.Context, dir string) (meta frontMatter, ref manifest.Bundle, err error) {
	if !filepath.IsAbs(dir) {
		return meta, ref, fault.New(fault.Invalid, "source must be an absolute path")
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return meta, ref, fault.New(fault.Invalid, "cannot read the skill's folder: %w", err)
	}
	defer func() { _ = root.Close() }()
	text, err := root.ReadFile("SKILL.md")
	if err != nil {
		return meta, ref, fault.New(fault.Invalid, "%s has no SKILL.md; name a skill's own folder", dir)
	}
	header, _, _ := bytes.Cut(text, []byte("\n---"))
	if err := yaml.Unmarshal(header, &meta); err != nil || meta.Name == "" || meta.Description == "" {
		return meta, ref, fault.New(fault.Invalid, "%s/SKILL.md must start with front matter that has a name and a description", dir)
	}
	if err := meta.check(dir); err != nil {
		return meta, ref, err
	}
	inputs, err := bundle.ReadDir(root)
	if err != nil {
		return meta, ref, err
	}
	ref, err = bundle.Save(ctx, s.Content, inputs)
	return meta, ref, err
}

func saveVersion(ctx context.Context, tx *store.Tx, actor control.Actor, companyID string, version db.SkillVersion) (Skill, error) {
	current, err := tx.GetSkillByKey(ctx, companyID, version.Name)
	switch {
	case store.Missing(err):
		current.Skill = db.Skill{ID: store.NewID(), CompanyID: companyID, Key: version.Name, CreatedAt: tx.Now}
	case err != nil:
		return Skill{}, err
	case current.SkillVersion.Bundle == version.Bundle:
		return view(current.Skill, current.SkillVersion), nil
	}
	row := current.Skill
	version.ID, version.SkillID, version.Number, version.CreatedAt = store.NewID(), row.ID, current.SkillVersion.Number+1, tx.Now
	row.UpdatedAt = tx.Now
	if err := tx.SaveSkill(ctx, db.SaveSkillParams{ID: row.ID, CompanyID: companyID, Key: row.Key, LatestVersionID: version.ID, Now: tx.Now}); err != nil {
		return Skill{}, err
	}
	if _, err := tx.InsertSkillVersion(ctx, db.InsertSkillVersionParams(version)); err != nil {
		return Skill{}, err
	}
	skill := view(row, version)
	return skill, audit.Record(ctx, tx, actor, skill.subject(), "imported", audit.Named{Name: skill.Key})
}
