package review

import (
	"cmp"
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Submission sends the caller's drafts as one review.
type Submission struct {
	Head string `json:"head,omitempty" maxLength:"64" doc:"The commit that was reviewed; by default the branch's tip"`
	Body string `json:"body,omitempty" maxLength:"20000" doc:"Markdown, about the change as a whole. Needed if there is no draft"`
}

// Send turns the caller's drafts into line comments, and gives them to the issue's agent as one follow-up.
func (s *Service) Send(ctx context.Context, actor control.Actor, id string, in Submission) (issue.Issue, error) {
	return change(ctx, s, actor, id, func(ctx context.Context, tx *store.Tx, on db.Issue) (none issue.Issue, err error) {
		head := cmp.Or(in.Head, ptr.Value(on.HeadCommit))
		switch {
		case on.HeadCommit == nil:
			return none, fault.New(fault.Conflict, "%s has changed nothing yet, so there is nothing to review", on.Identifier)
		case !git.IsID(head):
			return none, fault.New(fault.Invalid, "head: give a commit's id, in full")
		case on.AssigneeAgentID == nil:
			return none, fault.New(fault.Conflict, "%s has no agent to act on a review; assign one first", on.Identifier)
		}
		progress, err := tx.GetIssueProgress(ctx, on.ID)
		if err != nil {
			return none, err
		}
		working := progress.Working && !on.Status.Closed()
		drafts, err := tx.ListDraftComments(ctx, on.ID, actor.UserID)
		if err != nil {
			return none, err
		}
		if len(drafts) == 0 && strings.TrimSpace(in.Body) == "" {
			return none, fault.New(fault.Invalid, "body: write something, or comment on a line first")
		}
		if err := postReview(ctx, tx, actor, on, drafts, in.Body, working); err != nil {
			return none, err
		}
		if err := tx.SaveLastReview(ctx, on.ID, actor.UserID, head); err != nil {
			return none, err
		}
		if err := audit.Record(ctx, tx, actor, issue.Subject(on), "reviewed", audit.Named{Name: head}); err != nil {
			return none, err
		}
		if on, err = followUp(ctx, tx, actor, on, working); err != nil {
			return none, err
		}
		return issue.ViewFull(ctx, tx.Queries, actor, on)
	})
}

// postReview adds the review to the issue as one comment, to which its line comments then refer.
func postReview(
	ctx context.Context, tx *store.Tx, actor control.Actor, on db.Issue, drafts []db.DraftComment, body string, working bool,
) error {
	comments, err := publishDrafts(ctx, tx, actor, drafts)
	if err != nil {
		return err
	}
	posted, err := issue.Post(ctx, tx, actor, on, reviewText(body, comments, working))
	for i := 0; i < len(drafts) && err == nil; i++ {
		err = tx.SetLineCommentsComment(ctx, drafts[i].ID, posted.ID)
	}
	return err
}

// publishDrafts returns the new line comments as the agent reads them.
func publishDrafts(ctx context.Context, tx *store.Tx, actor control.Actor, drafts []db.DraftComment) (comments []string, _ error) {
	author := "Operator"
	if user, err := tx.GetUser(ctx, actor.UserID); err == nil {
		author = user.Name
	} else if !store.IsNoRows(err) {
		return nil, err
	}
	for _, draft := range drafts {
		text, err := addLineComment(ctx, tx, lineCommentOf(draft, author), draft.PlaceInWords)
		if err != nil {
			return nil, err
		}
		if err := tx.DeleteDraftComment(ctx, draft.ID); err != nil {
			return nil, err
		}
		comments = append(comments, text)
	}
	return comments, nil
}

// reviewLead comes between a review's own words and its line comments.
const reviewLead = "I have reviewed your change. Act on each line comment, and answer it with " + AnswerTool + ", also where you disagree."

// Remarks returns what a person wrote about the whole change, from the comment that took their review to the agent.
func Remarks(commentBody string) string {
	remarks, _, _ := strings.Cut(commentBody, reviewLead)
	return strings.TrimSpace(remarks)
}

func reviewText(body string, comments []string, working bool) string {
	if len(comments) == 0 {
		return body
	}
	lead := reviewLead
	if working {
		// A run's tools are pinned as it starts.
		lead += " If you lack that tool, answer in your summary."
	}
	return strings.TrimSpace(body + "\n\n" + lead + "\n\n" + strings.Join(comments, "\n\n"))
}

// followUp starts the agent in a mode that lets it change files. One that is working already is only told of the review.
func followUp(ctx context.Context, tx *store.Tx, actor control.Actor, on db.Issue, working bool) (db.Issue, error) {
	if working && on.WorkMode == enum.ModeStandard {
		return on, wake.Assignee(ctx, tx, actor, on, wake.Comment)
	}
	resume := issue.Patch{Steering: issue.Steering{Resume: true}}
	if on.WorkMode != enum.ModeStandard {
		resume.WorkMode = new(enum.ModeStandard)
	}
	return issue.ApplyPatch(ctx, tx, actor, on, resume)
}
