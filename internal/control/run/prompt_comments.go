package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

const (
	// A prompt has the newest of the comments that are new to the agent, each whole, up to newCommentsBytes in all. The very newest is
	// there whatever its size. commentFrameBytes is what each is counted for besides its text.
	newCommentsBytes  = 128 << 10
	commentFrameBytes = 64
	// It also has the start of each of the latest comments.
	briefComments     = 20
	briefCommentBytes = 4 << 10
)

func oldestFirst(a, b db.Comment) int { return cmp.Compare(a.ID, b.ID) }

// newComments returns the comments that no run has seen, plus the comments that were shown to earlierRuns, oldest first. Those
// count as new because the earlier runs did not complete the work.
func newComments(ctx context.Context, tx *store.Tx, issueID string, earlierRuns []db.Run) ([]db.Comment, error) {
	comments, err := tx.ListUndeliveredComments(ctx, issueID)
	for i := 0; i < len(earlierRuns) && err == nil; i++ {
		var more []db.Comment
		more, err = tx.ListDeliveredComments(ctx, &earlierRuns[i].ID)
		comments = append(comments, more...)
	}
	slices.SortFunc(comments, oldestFirst)
	return comments, err
}

// newestThatFit returns the end of comments that fits into a prompt.
func newestThatFit(comments []db.Comment) []db.Comment {
	room := newCommentsBytes
	for i, comment := range slices.Backward(comments) {
		if room -= len(comment.Body) + commentFrameBytes; room < 0 {
			return comments[min(i+1, len(comments)-1):]
		}
	}
	return comments
}

// briefConversation returns the prompt sections with the issue's comments, and marks as seen the new ones that it shows. The
// others stay unseen, so the issue is not done before a tool or a later prompt has shown them.
func briefConversation(ctx context.Context, tx *store.Tx, row db.Run, earlierRuns []db.Run) ([]string, error) {
	latest, err := tx.ListLatestComments(ctx, row.IssueID, store.LastID, briefComments)
	if err != nil {
		return nil, err
	}
	var unseen []db.Comment
	if row.Role == enum.RoleAssignee {
		unseen, err = newComments(ctx, tx, row.IssueID, earlierRuns)
	}
	if err != nil || len(latest) == 0 {
		return nil, err
	}
	shown := newestThatFit(unseen)
	sections := []string{"## Comments, oldest first"}
	if more := len(unseen) - len(shown); more > 0 {
		sections = append(sections, fmt.Sprintf("%d earlier comments are new to you too, and do not fit here. Read them before you act: "+
			"call get_task_history with the cursor %s, and then with each nextCursor.", more, control.Cursor(shown[0].ID)))
	}
	comments := slices.SortedFunc(slices.Values(slices.Concat(latest, shown)), oldestFirst)
	for _, comment := range slices.CompactFunc(comments, func(a, b db.Comment) bool { return a.ID == b.ID }) {
		if _, isNew := slices.BinarySearchFunc(shown, comment, oldestFirst); isNew {
			sections = append(sections, briefNewComment(comment))
			continue
		}
		section, err := briefEarlierComment(ctx, tx, comment)
		if err != nil {
			return nil, err
		}
		sections = append(sections, section)
	}
	return sections, issue.MarkSeen(ctx, tx, row.ID, shown)
}

func briefNewComment(comment db.Comment) string {
	if comment.AuthorUserID == nil {
		return "From Belay (new):\n" + stringx.Fence(comment.Body)
	}
	return "From a person (new; act on it):\n" + stringx.Fence(comment.Body)
}

func briefEarlierComment(ctx context.Context, tx *store.Tx, comment db.Comment) (string, error) {
	author := "Belay"
	switch {
	case comment.AuthorUserID != nil:
		author = "a person"
	case comment.AuthorAgentID != nil:
		agent, err := tx.GetAgent(ctx, *comment.AuthorAgentID)
		if ignoreMissing(err) != nil {
			return "", err
		}
		author = "the agent " + cmp.Or(agent.Name, "(deleted)")
	}
	section := "From " + author + ":\n" + stringx.Fence(stringx.Clip(comment.Body, briefCommentBytes))
	if len(comment.Body) > briefCommentBytes {
		section += fmt.Sprintf("\nThat is only the start of the comment %s. Read the rest with get_task_history.", comment.ID)
	}
	return section, nil
}
