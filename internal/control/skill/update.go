package skill

import (
	"context"
	"path"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/skill/source"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

// Updated is a skill after its source was read again.
type Updated struct {
	Outcome
	Changes  []Change `json:"changes" doc:"How it differs from the version before"`
	Warnings []string `json:"warnings"`
}

// Update imports a skill again from its origin.
func (s *Service) Update(ctx context.Context, actor control.Actor, id string) (Updated, error) {
	before, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Updated{}, err
	}
	request, err := before.importRequest()
	if err != nil {
		return Updated{}, err
	}
	drafts, read, err := s.read(ctx, actor, request, nil)
	if err != nil {
		return Updated{}, err
	}
	old, err := storedOf(before.SkillVersion)
	if err != nil {
		return Updated{}, err
	}
	result := Updated{Warnings: read.Warnings}
	if result.Changes, err = s.changes(ctx, old, drafts[0].content); err != nil {
		return Updated{}, err
	}
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, now record) (_ Updated, err error) {
		if now.Skill != before.Skill {
			return Updated{}, fault.New(fault.Conflict, "the skill %s was changed while its source was read; update it again", now.Skill.Key)
		}
		result.Outcome, err = drafts[0].save(ctx, tx, actor, now.Skill.CompanyID)
		return result, err
	})
}

// importRequest asks for just this skill, as it was imported last.
func (r record) importRequest() (ImportRequest, error) {
	origin, err := control.Decode[Origin](r.Skill.Origin)
	if err == nil && origin.Source == "" {
		err = fault.New(fault.Conflict, "the skill %s was uploaded, so it has no source to read; import it again, or give it a source", r.Skill.Key)
	}
	request := ImportRequest{Source: origin.Source, Ref: origin.Ref, As: origin.As, Key: r.Skill.Key, Files: origin.Files}
	if len(origin.Files) == 0 {
		if !isEntry(origin.Path) {
			origin.Path = path.Join(origin.Path, source.EntryName)
		}
		request.Paths = []string{origin.Path}
	}
	return request, err
}
