package skill

import (
	"context"
	"path"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/diff"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store"
)

// Updated is the result of updating one skill, that is, of importing it again from its origin.
type Updated struct {
	Outcome
	Changes  []diff.Change `json:"changes" doc:"How it differs from the version before"`
	Warnings []string      `json:"warnings"`
}

// UpdateRequest names the skills to update together.
type UpdateRequest struct {
	IDs []string `json:"ids" maxItems:"1000" uniqueItems:"true"`
}

// Updates is the result of UpdateMany.
type Updates struct {
	Skills []Updated `json:"skills"`
	Errors []string  `json:"errors" doc:"Why each of the others is as it was"`
}

// update is the state of one skill during an update. After readUpdates it has either an error, or a draft and its changes.
type update struct {
	before  record
	request ImportRequest
	draft   draft
	changes []diff.Change
	err     error
}

// Update imports a skill again from its origin.
func (s *Service) Update(ctx context.Context, actor control.Actor, id string) (Updated, error) {
	before, companyID, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Updated{}, err
	}
	u := newUpdate(before)
	s.readUpdates(ctx, actor, []*update{u})
	if u.err != nil {
		return Updated{}, u.err
	}
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Updated, error) {
		return u.save(ctx, tx, actor)
	})
}

// UpdateMany updates several skills in one transaction. It reads each source only once, so the skills from one source all
// get the same snapshot.
func (s *Service) UpdateMany(ctx context.Context, actor control.Actor, companyID string, in UpdateRequest) (Updates, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return Updates{}, err
	}
	type origin struct{ source, ref, as, alone string }
	var all []*update
	groups := map[origin][]*update{}
	for _, id := range in.IDs {
		before, owner, err := find(control.System, id)(ctx, s.Store.Queries)
		if err != nil {
			return Updates{}, err
		}
		if owner != companyID {
			return Updates{}, control.NotFound("skill")
		}
		u := newUpdate(before)
		from := origin{source: u.request.Source, ref: u.request.Ref, as: u.request.As}
		if len(u.request.Files) > 0 || u.err != nil {
			from.alone = before.Skill.ID
		}
		all, groups[from] = append(all, u), append(groups[from], u)
	}
	for _, group := range groups {
		s.readUpdates(ctx, actor, group)
	}
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Updates, error) {
		result := Updates{Skills: []Updated{}, Errors: []string{}}
		for _, u := range all {
			if fault.Is(u.err, fault.Internal) {
				return result, u.err
			} else if u.err != nil {
				result.Errors = append(result.Errors, u.before.Skill.Key+": "+u.err.Error())
				continue
			}
			updated, err := u.save(ctx, tx, actor)
			if err != nil {
				return result, err
			}
			result.Skills = append(result.Skills, updated)
		}
		return result, nil
	})
}

// newUpdate builds the request that imports only this skill again, from its stored origin.
func newUpdate(r record) *update {
	origin, err := jsonx.Decode[Origin](r.Skill.Origin)
	if err == nil && origin.Source == "" {
		err = fault.New(fault.Conflict, "the skill %s was uploaded, so it has no source to read; import it again, or give it a source",
			r.Skill.Key)
	}
	request := ImportRequest{Source: origin.Source, Ref: origin.Ref, As: origin.As, Files: origin.Files}
	if len(origin.Files) == 0 {
		if !isEntry(origin.Path) {
			origin.Path = path.Join(origin.Path, source.EntryName)
		}
		request.Paths = []string{origin.Path}
	}
	return &update{before: r, request: request, err: err}
}

// readUpdates reads the new content for a group of skills that share a source, reading that source once. If the read yields
// nothing for a skill, that skill is read again alone, to get an error that is specific to it.
func (s *Service) readUpdates(ctx context.Context, actor control.Actor, group []*update) {
	if group[0].err != nil {
		return
	}
	request := group[0].request
	request.Paths = slices.Clone(request.Paths)
	for _, u := range group[1:] {
		request.Paths = append(request.Paths, u.request.Paths...)
	}
	drafts, read, err := s.readAgain(ctx, actor, request)
	for _, u := range group {
		at := slices.IndexFunc(drafts, func(d draft) bool { return len(group) == 1 || d.origin.Path == u.request.Paths[0] })
		switch {
		case err != nil:
			u.err = err
		case at < 0:
			s.readUpdates(ctx, actor, []*update{u})
		default:
			u.draft, u.draft.key = drafts[at], u.before.Skill.Key
			if u == group[0] {
				u.draft.warnings = slices.Concat(read.Warnings, u.draft.warnings)
			}
			var old versionContent
			if old, u.err = decodeContent(u.before.SkillVersion); u.err == nil && old != u.draft.content {
				u.changes, u.err = s.changes(ctx, old, u.draft.content)
			}
		}
	}
}

// readAgain reads skills from their stored origin. Their drafts' keys mean nothing, since each skill keeps the key that it has.
func (s *Service) readAgain(ctx context.Context, actor control.Actor, in ImportRequest) ([]draft, Imported, error) {
	found, err := in.scan(ctx, actor, nil, s.TempDir)
	if err != nil {
		return nil, Imported{}, err
	}
	defer found.close()
	return s.draftsOf(ctx, found, "", nil)
}

func (u *update) save(ctx context.Context, tx *store.Tx, actor control.Actor) (Updated, error) {
	now, companyID, err := find(actor, u.before.Skill.ID)(ctx, tx.Queries)
	if err == nil && now.Skill != u.before.Skill {
		err = fault.New(fault.Conflict, "the skill %s was changed while its source was read; update it again", now.Skill.Key)
	}
	if err != nil {
		return Updated{}, err
	}
	outcome, warnings, err := u.draft.save(ctx, tx, actor, companyID)
	return Updated{Outcome: outcome, Changes: append([]diff.Change{}, u.changes...), Warnings: append([]string{}, warnings...)}, err
}
