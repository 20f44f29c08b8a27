package skill

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Version is one immutable state of a skill.
type Version struct {
	ID          string `json:"id"`
	SkillID     string `json:"skillId"`
	Number      int64  `json:"number"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Origin
	Bundle     manifest.Bundle  `json:"bundle" doc:"The skill's folder as a provider sees it"`
	Repository *manifest.Bundle `json:"repository,omitempty" doc:"The tree at .repository"`
	CreatedAt  time.Time        `json:"createdAt"`
}

// Versions lists a skill's versions, newest first.
func (s *Service) Versions(
	ctx context.Context, actor control.Actor, id string, p control.PageRequest,
) (page control.Page[Version], err error) {
	found, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return page, err
	}
	before, err := p.Number(control.Highest)
	if err != nil {
		return page, err
	}
	rows, err := s.Store.ListSkillVersions(ctx, found.Skill.ID, before, p.Fetch())
	versions := make([]Version, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		versions[i], _, err = viewVersion(rows[i])
	}
	return control.NewPage(p, versions, func(v Version) (Version, string) { return v, control.NumberKey(v.Number) }), err
}

// GetVersion returns a skill's version by its id or number.
func (s *Service) GetVersion(ctx context.Context, actor control.Actor, id, version string) (Version, error) {
	found, _, err := s.loadVersion(ctx, actor, id, version)
	return found, err
}

// loadVersion returns a skill's version by its id or number, or the newest if version is empty.
func (s *Service) loadVersion(ctx context.Context, actor control.Actor, id, version string) (Version, versionContent, error) {
	found, _, err := find(actor, id)(ctx, s.Store.Queries)
	row := found.SkillVersion
	if err == nil && version != "" {
		row, err = findVersion(ctx, s.Store.Queries, found.Skill, version)
	}
	if err != nil {
		return Version{}, versionContent{}, err
	}
	return viewVersion(row)
}

func findVersion(ctx context.Context, q *db.Queries, skill db.Skill, idOrNumber string) (row db.SkillVersion, err error) {
	idOrNumber = control.CleanID(idOrNumber)
	if number, notNumber := strconv.ParseInt(strings.TrimPrefix(idOrNumber, "v"), 10, 64); notNumber == nil {
		row, err = q.GetSkillVersionByNumber(ctx, skill.ID, number)
	} else {
		row, err = q.GetSkillVersion(ctx, skill.ID, idOrNumber)
	}
	if store.IsNoRows(err) {
		err = fault.New(fault.NotFound, "the skill %s has no version %.100s; choose one of its versions", skill.Key, idOrNumber)
	}
	return row, err
}

func viewVersion(row db.SkillVersion) (Version, versionContent, error) {
	origin, originErr := jsonx.Decode[Origin](row.Origin)
	content, err := decodeContent(row)
	return Version{
		ID: row.ID, SkillID: row.SkillID, Number: row.Number, Name: row.Name, Description: row.Description, Origin: origin,
		Bundle: content.Bundle, Repository: content.repository(), CreatedAt: store.Time(row.CreatedAt),
	}, content, errors.Join(originErr, err)
}
