package authority

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// reviewersTools are the only tools, besides those for its pull request, of a run that reviews one. A stranger wrote what it reads,
// and what it says is published, so it can read nothing else of the company's.
var reviewersTools = []string{"get_task_context", "finish_task", "block_task"}

// forgeTools are bound to the task's own issue or pull request. They only store what to send, and the poller sends it.
func (a *Authority) forgeTools() []tool {
	hasPull := func(f issue.OnForge) bool { return f.PullRequest != nil }
	return []tool{
		define(spec{
			name: "read_forge_comments", assigneeOnly: true,
			onForge: func(f issue.OnForge) bool { return hasPull(f) || f.ForgeSource != nil },
			description: "Returns the newest comments on your task's own issue or pull request on the forge, oldest first. " +
				"It has only those of people who can write to the repository.",
		}, a.readForgeComments),
		define(spec{
			name: "update_forge_comment", assigneeOnly: true, affectsOthers: true,
			onForge: func(f issue.OnForge) bool { return f.ForgeSource != nil && !f.IsReview() },
			description: "Sets what Belay's one comment on the forge's issue says while you work, such as your plan or how far you are. " +
				"Everyone who can see the issue reads it.",
		}, a.updateForgeComment),
		define(spec{
			name: "describe_pull_request", assigneeOnly: true, affectsOthers: true, onForge: hasPull, modes: []enum.WorkMode{enum.ModeStandard},
			description: "Sets the title and the description of the pull request that Belay opens for your work after you stop. " +
				"Follow the repository's template for pull requests, if it has one, and tick only what is true. Belay adds the check and the cost. " +
				"Without this, the description is your summary.",
		}, a.describePullRequest),
		define(spec{
			name: review.AnswerTool, assigneeOnly: true, affectsOthers: true, onForge: hasPull, forLineComments: true,
			description: "Answers one of a reviewer's line comments: say what you changed, or why you did not. " +
				"The reviewer sees the answer under the comment.",
		}, a.answerLineComment),
		define(spec{
			name: "add_review_comment", assigneeOnly: true, onForge: issue.OnForge.IsReview,
			description: "Adds a comment on a line, or a range of lines, that the pull request changes or shows beside a change. " +
				"All are posted as one review when you finish. A second comment on the same place replaces the first.",
		}, a.addReviewComment),
	}
}

type forgeCommentsArguments struct {
	Of     string `json:"of,omitempty" enum:"issue,pull_request" doc:"Which, if the task has both; the pull request by default"`
	Before int64  `json:"before,omitempty" doc:"From an earlier answer, for the comments before those"`
}

func (a *Authority) readForgeComments(ctx context.Context, c call, in forgeCommentsArguments) (pull.Thread, error) {
	roles := []issue.LinkRole{issue.LinkReview, issue.LinkPull, issue.LinkSource}
	if in.Of == "issue" {
		roles = []issue.LinkRole{issue.LinkSource}
	}
	return a.Pulls.ReadThread(ctx, c.actor.Run.IssueID, roles, in.Before)
}

type storedResult struct {
	OK bool `json:"ok"`
}

// storeForForge is mutate for a change that has no result of its own.
func (a *Authority) storeForForge(
	ctx context.Context, c call, change func(context.Context, *store.Tx, db.Issue) error,
) (storedResult, error) {
	return mutate(ctx, a.Store, c, func(ctx context.Context, tx *store.Tx, task db.Issue) (storedResult, error) {
		return storedResult{OK: true}, change(ctx, tx, task)
	})
}

type forgeCommentArguments struct {
	Body string `json:"body" maxLength:"8000" doc:"In Markdown"`
}

func (a *Authority) updateForgeComment(ctx context.Context, c call, in forgeCommentArguments) (storedResult, error) {
	return a.storeForForge(ctx, c, func(ctx context.Context, tx *store.Tx, task db.Issue) error {
		return pull.SetNote(ctx, tx, task, in.Body)
	})
}

type describeArguments struct {
	Title string `json:"title,omitempty" maxLength:"240" doc:"By default the task's"`
	Body  string `json:"body" pattern:"\\S" patternDescription:"some text" maxLength:"20000" doc:"In Markdown, with no HTML"`
}

func (a *Authority) describePullRequest(ctx context.Context, c call, in describeArguments) (storedResult, error) {
	return a.storeForForge(ctx, c, func(ctx context.Context, tx *store.Tx, task db.Issue) error {
		return pull.Describe(ctx, tx, task, forge.Text(in))
	})
}

type answerArguments struct {
	Number int64  `json:"number" minimum:"1" doc:"The line comment's"`
	Answer string `json:"answer" pattern:"\\S" patternDescription:"some text" maxLength:"8000" doc:"In Markdown"`
}

func (a *Authority) answerLineComment(ctx context.Context, c call, in answerArguments) (storedResult, error) {
	return a.storeForForge(ctx, c, func(ctx context.Context, tx *store.Tx, task db.Issue) error {
		return review.AnswerLineComment(ctx, tx, task.ID, in.Number, in.Answer)
	})
}

type reviewCommentArguments struct {
	Path      string `json:"path" minLength:"1" maxLength:"4096" doc:"From the repository's top"`
	Line      int64  `json:"line" minimum:"1" doc:"In the pull request's version of the file; the last line of a range"`
	StartLine int64  `json:"startLine,omitempty" minimum:"1" doc:"The first line of a range"`
	Removed   bool   `json:"removed,omitempty" doc:"The lines are removed ones, and so are counted in the base's version"`
	Body      string `json:"body" pattern:"\\S" patternDescription:"some text" maxLength:"8000" doc:"In Markdown"`
}

func (a *Authority) addReviewComment(ctx context.Context, c call, in reviewCommentArguments) (storedResult, error) {
	line := forge.LineComment{Place: forge.Place{Path: in.Path, Line: in.Line, Old: in.Removed}, Body: in.Body}
	if in.StartLine != in.Line {
		line.StartLine = in.StartLine
	}
	return control.Once(ctx, a.Store, &c.key, func() (storedResult, error) {
		if err := a.Pulls.CheckReviewLine(ctx, c.actor.Run.IssueID, line.Place); err != nil {
			return storedResult{}, err
		}
		return a.storeForForge(ctx, c, func(ctx context.Context, tx *store.Tx, task db.Issue) error {
			return pull.AddReviewLine(ctx, tx, task, line)
		})
	})
}
