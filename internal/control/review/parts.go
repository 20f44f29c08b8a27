package review

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// partsOf returns the finished, unmerged sub-issues whose work the issue's branch is expected to contain.
func (s *Service) partsOf(ctx context.Context, parent db.Issue) ([]db.Issue, error) {
	children, err := s.Store.ListUnmergedChildren(ctx, &parent.ID)
	return slices.DeleteFunc(children, func(child db.Issue) bool { return ptr.Value(child.ProjectID) != ptr.Value(parent.ProjectID) }), err
}

// recordParts stores which parts the parent's branch contains. The others enter the inbox once the parent is merged.
func (s *Service) recordParts(ctx context.Context, parentID string, parts []db.Issue, missingTips []string) error {
	if len(parts) == 0 {
		return nil
	}
	_, err := change(ctx, s, control.System, parentID, func(ctx context.Context, tx *store.Tx, _ db.Issue) (none struct{}, err error) {
		for _, part := range parts {
			if slices.Contains(missingTips, *part.HeadCommit) {
				err = tx.DeleteGatheredWork(ctx, part.ID)
			} else {
				err = tx.SaveGatheredWork(ctx, part.ID, *part.HeadCommit)
			}
			if err != nil {
				return none, err
			}
		}
		return none, nil
	})
	return err
}

// lookForParts brings that record up to date before a merge, after which the branch may be gone.
func (s *Service) lookForParts(ctx context.Context, actor control.Actor, parent db.Issue) error {
	parts, err := s.partsOf(ctx, parent)
	if err == nil && len(parts) > 0 {
		_, err = s.Diff(ctx, actor, parent.ID, DiffQuery{Count: 1})
	}
	return err
}
