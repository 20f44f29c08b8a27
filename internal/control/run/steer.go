package run

import (
	"context"
	"maps"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// UnseenComments returns people's comments that a runner's live runs have not seen, except those that are already in sent.
// It then sets sent to all of the unseen comments.
func (s *Service) UnseenComments(ctx context.Context, runnerID string, sent map[wire.Steer]bool) (news []wire.Steer, err error) {
	rows, err := s.Store.ListNewsForRunner(ctx, runnerID)
	if err != nil {
		return nil, err
	}
	unseen := map[wire.Steer]bool{}
	for _, row := range rows {
		steer := wire.Steer{Lease: wire.Lease{RunID: row.RunID, Fence: row.Fence}, CommentID: row.CommentID}
		unseen[steer] = true
		if sent[steer] {
			continue
		}
		comment, err := s.Store.GetComment(ctx, row.CommentID)
		if store.IsNoRows(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		steer.Text = "A person has just commented on your task. Act on it, and report again if you have already:\n" + stringx.Fence(comment.Body)
		news = append(news, steer)
	}
	clear(sent)
	maps.Copy(sent, unseen)
	return news, nil
}

// recordSteer records that a comment reached the running agent, which from then on acts for the comment's author.
func recordSteer(ctx context.Context, tx *store.Tx, row db.Run, commentID string) error {
	comment, err := tx.GetComment(ctx, stringx.Storable(commentID))
	if err != nil || comment.IssueID != row.IssueID || row.Role != enum.RoleAssignee {
		return ignoreMissing(err)
	}
	if err := issue.MarkSeen(ctx, tx, row.ID, []db.Comment{comment}); err != nil {
		return err
	}
	return tx.SetRunSteeredBy(ctx, row.ID, comment.AuthorUserID)
}
