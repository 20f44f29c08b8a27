package authority

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

func (a *Authority) taskTools() []tool {
	return []tool{
		define(spec{
			name: "get_task_context",
			description: "Returns your task as it is now, its sub-tasks, its latest comments, and who you are. Call it before you finish, " +
				"to see whether a person has commented since you began. If moreComments is true, get_task_history has the others; " +
				"if moreChildTasks is, list the issues by parentId with call_api.",
		}, a.getTaskContext),
		define(spec{
			name: "report_progress",
			description: "Adds a comment to your task for the people who follow it. " +
				"It does not end your work or change the task's status. Writing @name asks that agent to look at the task after you stop.",
		}, a.reportProgress),
		define(spec{
			name: "finish_task",
			description: "Reports that your work on the task is over. Call it once, last, and then stop. " +
				"Belay then commits your files, runs the project's check, and sets the status.",
		}, a.finishTask),
		define(spec{
			name: "block_task",
			description: "Reports that you cannot go on without something that you cannot get yourself. " +
				"Call it last, and then stop. Your files are kept, and a person's comment starts you again.",
			assigneeOnly: true,
		}, a.blockTask),
	}
}

const (
	contextComments   = 10
	contextChildren   = 100
	contextChildBytes = 10 << 10
	// The description can be truncated here, because the run's prompt has it in full.
	contextDescriptionBytes = 8 << 10
)

type taskContext struct {
	Company        companyInfo     `json:"company"`
	Actor          agentInfo       `json:"actor"`
	ActiveTask     issue.Issue     `json:"activeTask"`
	ChildTasks     []taskInfo      `json:"childTasks"`
	Comments       []issue.Comment `json:"comments"`
	MoreChildTasks bool            `json:"moreChildTasks,omitempty"`
	MoreComments   bool            `json:"moreComments,omitempty"`
	Run            runInfo         `json:"run"`
}

type companyInfo struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	IssuePrefix string `json:"issuePrefix"`
}

type agentInfo struct {
	ID        string           `json:"id"`
	Name      string           `json:"name"`
	Role      string           `json:"role"`
	Title     string           `json:"title"`
	Status    enum.AgentStatus `json:"status"`
	ReportsTo *string          `json:"reportsTo"`
}

func infoOfAgent(row db.Agent) agentInfo {
	return agentInfo{ID: row.ID, Name: row.Name, Role: row.Role, Title: row.Title, Status: row.Status, ReportsTo: row.ReportsTo}
}

type taskInfo struct {
	ID              string            `json:"id"`
	Identifier      string            `json:"identifier"`
	Title           string            `json:"title"`
	Status          enum.IssueStatus  `json:"status"`
	AssigneeAgentID *string           `json:"assigneeAgentId"`
	Branch          *string           `json:"branch,omitempty"`
	Check           issue.CheckStatus `json:"check,omitempty"`
}

func infoOfTask(task issue.Issue) taskInfo {
	info := taskInfo{
		ID: task.ID, Identifier: task.Identifier, Title: task.Title, Status: task.Status,
		AssigneeAgentID: task.AssigneeAgentID, Branch: task.Branch,
	}
	if task.Branch != nil {
		info.Check = task.CheckResult.Status
	}
	return info
}

type runInfo struct {
	ID       string        `json:"id"`
	Role     enum.RunRole  `json:"role"`
	WorkMode enum.WorkMode `json:"workMode"`
}

type noArguments struct{}

func (a *Authority) getTaskContext(ctx context.Context, c call, _ noArguments) (out taskContext, err error) {
	binding := c.actor.Run
	out.Run = runInfo{ID: binding.ID, Role: binding.Role, WorkMode: binding.Mode()}
	company, err := a.Store.GetCompany(ctx, binding.CompanyID)
	if err != nil {
		return out, err
	}
	out.Company = companyInfo{ID: company.ID, Name: company.Name, IssuePrefix: company.IssuePrefix}
	agent, err := a.Store.GetAgent(ctx, binding.AgentID)
	if err != nil {
		return out, err
	}
	out.Actor = infoOfAgent(agent)
	task, err := a.Store.GetIssue(ctx, binding.IssueID)
	if err != nil {
		return out, err
	}
	if out.ActiveTask, err = issue.ViewFull(ctx, a.Store.Queries, c.actor, task); err != nil {
		return out, err
	}
	children, err := a.Store.ListIssues(ctx, store.IssueQuery{
		CompanyID: task.CompanyID, ParentID: task.ID, Reach: c.actor.Reach(), Before: control.Highest, Max: contextChildren,
	})
	if err != nil {
		return out, err
	}
	out.ChildTasks = []taskInfo{}
	for _, child := range slices.Backward(children) {
		out.ChildTasks = append(out.ChildTasks, infoOfTask(issue.ViewSummary(child)))
	}
	comments, err := a.Store.ListLatestComments(ctx, task.ID, store.LastID, contextComments)
	if err != nil {
		return out, err
	}
	*out.ActiveTask.Description = stringx.Clip(*out.ActiveTask.Description, contextDescriptionBytes)
	out.MoreChildTasks = len(children) == contextChildren
	for len(jsonx.Encode(out.ChildTasks)) > contextChildBytes {
		out.ChildTasks = out.ChildTasks[1:]
		out.MoreChildTasks = true
	}
	shown := comments[:countFitting(comments, out)]
	out.MoreComments = len(shown) < len(comments) || len(shown) == contextComments
	out.Comments, err = a.showComments(ctx, c, shown)
	return out, err
}

// showComments converts rows, which are sorted newest first, to comments sorted oldest first. If the caller is the
// assignee's run, it marks the comments as seen.
func (a *Authority) showComments(ctx context.Context, c call, rows []db.Comment) ([]issue.Comment, error) {
	comments := []issue.Comment{}
	for _, row := range slices.Backward(rows) {
		comments = append(comments, issue.ViewComment(row))
	}
	return comments, issue.MarkSeenBy(ctx, a.Store, c.actor, rows)
}

type progressArguments struct {
	Body string `json:"body" minLength:"1" doc:"The comment, in Markdown"`
}

type commentResult struct {
	OK        bool   `json:"ok"`
	CommentID string `json:"commentId"`
}

func (a *Authority) reportProgress(ctx context.Context, c call, in progressArguments) (commentResult, error) {
	return mutate(ctx, a.Store, c, func(ctx context.Context, tx *store.Tx, task db.Issue) (commentResult, error) {
		comment, err := issue.Post(ctx, tx, c.actor, task, in.Body)
		return commentResult{OK: true, CommentID: comment.ID}, err
	})
}

type finishArguments struct {
	Disposition string `json:"disposition" enum:"done,needs_review" doc:"done: complete and checked. needs_review: a person must judge it"`
	Summary     string `json:"summary" pattern:"\\S" patternDescription:"some text" doc:"What you did and what you did not, in Markdown. It is also the commit message, so begin with one short line that says what changed"`
}

type blockArguments struct {
	Reason string `json:"reason" pattern:"\\S" patternDescription:"some text" doc:"What is needed and from whom, in Markdown"`
}

type reportResult struct {
	commentResult
	Disposition string `json:"disposition"`
	Next        string `json:"next"`
}

func (a *Authority) finishTask(ctx context.Context, c call, in finishArguments) (reportResult, error) {
	return a.report(ctx, c, in.Disposition, in.Summary)
}

func (a *Authority) blockTask(ctx context.Context, c call, in blockArguments) (reportResult, error) {
	return a.report(ctx, c, run.ReportBlocked, in.Reason)
}

// reportReserve is how many extra mutations are allowed for the final report, so that a run at its limit can still report.
const reportReserve = 3

// report posts the run's final report as a comment, and stores it on the run.
func (a *Authority) report(ctx context.Context, c call, disposition, text string) (reportResult, error) {
	c.key.Limit += reportReserve
	return mutate(ctx, a.Store, c, func(ctx context.Context, tx *store.Tx, task db.Issue) (reportResult, error) {
		comment, err := issue.Post(ctx, tx, c.actor, task, text)
		if err != nil {
			return reportResult{}, err
		}
		return reportResult{
			commentResult: commentResult{OK: true, CommentID: comment.ID}, Disposition: disposition, Next: "Your report is recorded. Stop now.",
		}, tx.SetRunReport(ctx, c.actor.Run.ID, disposition, text)
	})
}
