package skill

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/diff"
)

// DiffRequest names two versions, each by its id or number.
type DiffRequest struct {
	From string `query:"from" maxLength:"100" doc:"By default the version before to"`
	To   string `query:"to" maxLength:"100" doc:"By default the newest version"`
}

// Diff is how two versions of a skill differ.
type Diff struct {
	From    Version       `json:"from"`
	To      Version       `json:"to"`
	Changes []diff.Change `json:"changes"`
}

// Diff compares two versions.
func (s *Service) Diff(ctx context.Context, actor control.Actor, id string, in DiffRequest) (Diff, error) {
	to, after, err := s.loadVersion(ctx, actor, id, in.To)
	if err != nil {
		return Diff{}, err
	}
	from, before, err := s.loadVersion(ctx, actor, id, cmp.Or(in.From, control.NumberKey(max(to.Number-1, 1))))
	if err != nil {
		return Diff{}, err
	}
	changes, err := s.changes(ctx, before, after)
	return Diff{From: from, To: to, Changes: changes}, err
}

func (s *Service) changes(ctx context.Context, from, to versionContent) ([]diff.Change, error) {
	before, err := s.filesOf(ctx, from)
	if err != nil {
		return nil, err
	}
	after, err := s.filesOf(ctx, to)
	if err != nil {
		return nil, err
	}
	return diff.Files(ctx, s.Content, before, after)
}
