package review

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const maxNamedConflicts = 5

// obstacles are what is known to keep an issue's present tip from being merged. A row is zero if there is none of its kind.
type obstacles struct {
	conflicts   db.MergeConflict
	failedCheck db.MergeAttempt
}

func obstaclesOf(ctx context.Context, q *db.Queries, on db.Issue) (known obstacles, _ error) {
	if on.HeadCommit == nil || on.Merged != "" {
		return known, nil
	}
	conflicts, err := q.GetMergeConflicts(ctx, on.ID)
	if err != nil && !store.IsNoRows(err) {
		return known, err
	}
	if conflicts.HeadCommit == *on.HeadCommit {
		known.conflicts = conflicts
	}
	attempt, err := q.GetMergeAttempt(ctx, on.ID)
	if err != nil && !store.IsNoRows(err) {
		return known, err
	}
	if attempt.CheckFailed && attempt.HeadCommit == *on.HeadCommit {
		known.failedCheck = attempt
	}
	return known, nil
}

// describeObstacles returns a sentence for each obstacle.
func describeObstacles(ctx context.Context, q *db.Queries, on db.Issue) (sentences []string, _ error) {
	known, err := obstaclesOf(ctx, q, on)
	if err != nil {
		return nil, err
	}
	if known.conflicts.Paths != "" {
		paths, err := jsonx.Decode[[]string](known.conflicts.Paths)
		if err != nil {
			return nil, err
		}
		sentences = append(sentences, fmt.Sprintf("It conflicts with %s in %s.", ptr.Value(on.TargetBranch), listOf(paths, maxNamedConflicts)))
	}
	if known.failedCheck.CheckFailed && issue.CheckResultOf(on).Status != issue.CheckFailed {
		sentences = append(sentences, fmt.Sprintf("The check fails once it is merged with %s.", ptr.Value(on.TargetBranch)))
	}
	return sentences, nil
}

// listOf names the first few items, and counts the rest.
func listOf(items []string, named int) string {
	if len(items) <= named {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s, and %d more", strings.Join(items[:named], ", "), len(items)-named)
}

// recordObstacles stores the conflicts that a runner has found, and forgets a check that failed with another tip of the target.
func (s *Service) recordObstacles(ctx context.Context, on db.Issue, found wire.Changes) error {
	known, err := obstaclesOf(ctx, s.Store.Queries, on)
	if err != nil || found.TargetCommit == "" || found.HeadCommit != ptr.Value(on.HeadCommit) {
		return err
	}
	var conflicts db.MergeConflict
	if len(found.Conflicts) > 0 {
		paths := stringx.Storable(jsonx.Encode(found.Conflicts))
		conflicts = db.MergeConflict{IssueID: on.ID, HeadCommit: found.HeadCommit, TargetCommit: found.TargetCommit, Paths: paths}
	}
	checkIsStale := known.failedCheck.CheckFailed && known.failedCheck.TargetCommit != found.TargetCommit
	if conflicts == known.conflicts && !checkIsStale {
		return nil
	}
	_, err = change(ctx, s, control.System, on.ID, func(ctx context.Context, tx *store.Tx, _ db.Issue) (none struct{}, _ error) {
		if checkIsStale {
			if err := tx.DeleteMergeAttempt(ctx, on.ID, known.failedCheck.ID); err != nil {
				return none, err
			}
		}
		if len(found.Conflicts) == 0 {
			return none, tx.DeleteMergeConflicts(ctx, on.ID)
		}
		return none, tx.SaveMergeConflicts(ctx, db.SaveMergeConflictsParams(conflicts))
	})
	return err
}
