package authority

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

func (a *Authority) readTools() []tool {
	return []tool{
		define(spec{
			name: "get_task_history",
			description: "Returns a task's comments, going back from the newest a page at a time, " +
				"and on the first page its questions with their answers. By default the task is your own.",
		}, a.getTaskHistory),
		define(spec{
			name: "search_tasks",
			description: "Finds your projects' tasks that have all the given words in their identifier, title or description, newest first. " +
				"Use it before you create a task, to avoid a double.",
		}, a.searchTasks),
		define(spec{
			name: "list_agents",
			description: "Lists the company's agents with their roles. " +
				"Give one a task with create_task, or consult one by writing @name in a comment.",
		}, a.listAgents),
		define(spec{name: "list_projects", description: "Lists the projects that you may work in."}, a.listProjects),
	}
}

// PageArguments are the pagination arguments that all listing tools share.
type PageArguments struct {
	Limit  int    `json:"limit,omitempty" minimum:"1" maximum:"50" doc:"How many; 20 by default"`
	Cursor string `json:"cursor,omitempty" maxLength:"200" doc:"nextCursor of the page before"`
}

const defaultToolPage = 20

func (p PageArguments) request() control.PageRequest {
	return control.PageRequest{Limit: cmp.Or(p.Limit, defaultToolPage), Cursor: p.Cursor}
}

func convert[T, U any](items []T, to func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = to(item)
	}
	return converted
}

type historyArguments struct {
	TaskID string `json:"taskId,omitempty" doc:"An id or an identifier such as ACME-7"`
	PageArguments
}

type historyResult struct {
	Task         taskInfo            `json:"task"`
	Comments     []issue.Comment     `json:"comments"`
	Interactions []issue.Interaction `json:"interactions,omitempty"`
	NextCursor   *string             `json:"nextCursor"`
}

const (
	historyInteractions = 5
	clippedCommentBytes = 1 << 10
	interactionBytes    = 16 << 10
)

func (a *Authority) getTaskHistory(ctx context.Context, c call, in historyArguments) (out historyResult, err error) {
	task, err := c.task(ctx, a.Store.Queries, in.TaskID)
	if err != nil {
		return out, err
	}
	out.Task = infoOfTask(issue.ViewSummary(task))
	page := in.request()
	before, err := page.ID(store.LastID)
	if err != nil {
		return out, err
	}
	if in.Cursor == "" {
		if out.Interactions, err = a.showInteractions(ctx, c, task.ID); err != nil {
			return out, err
		}
	}
	rows, err := a.Store.ListLatestComments(ctx, task.ID, before, page.Fetch())
	if err != nil {
		return out, err
	}
	shown := rows[:countFitting(rows[:min(len(rows), page.Limit)], out)]
	if len(shown) == 0 && len(rows) > 0 {
		// The newest comment alone is too large, so truncate it. It is not marked as seen, so the next run's prompt includes
		// it in full.
		shown = rows[:1]
		shown[0].Undelivered = false
		shown[0].Body = stringx.Clip(shown[0].Body, clippedCommentBytes) +
			"\n\n[Cut short. Read it all with call_api: GET /api/comments/{id} and responseText.]"
	}
	if len(shown) < len(rows) {
		out.NextCursor = new(control.Cursor(shown[len(shown)-1].ID))
	}
	out.Comments, err = a.showComments(ctx, c, shown)
	return out, err
}

// countFitting returns how many of the comments fit in an inline result together with rest, the result's other fields.
func countFitting(rows []db.Comment, rest any) int {
	room := run.InlineBytes - envelopeBytes - len(jsonx.Encode(rest))
	for i, row := range rows {
		room -= len(jsonx.Encode(issue.ViewComment(row))) + 1
		if room < 0 {
			return i
		}
	}
	return len(rows)
}

// showInteractions returns a task's latest interactions. If the caller is the assignee's run, it marks the answers as seen.
func (a *Authority) showInteractions(ctx context.Context, c call, taskID string) ([]issue.Interaction, error) {
	rows, err := a.Store.ListLatestInteractions(ctx, taskID, historyInteractions)
	shown := make([]issue.Interaction, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		shown[i], err = issue.ViewInteraction(rows[i])
	}
	for len(shown) > 1 && len(jsonx.Encode(shown)) > interactionBytes {
		shown, rows = shown[:len(shown)-1], rows[:len(rows)-1]
	}
	binding := c.actor.Run
	if err != nil || binding.IssueID != taskID || binding.Role != enum.RoleAssignee ||
		!slices.ContainsFunc(rows, func(row db.Interaction) bool { return row.Undelivered }) {
		return shown, err
	}
	return control.Write(ctx, a.Store, c.actor, binding.CompanyID, func(ctx context.Context, tx *store.Tx) ([]issue.Interaction, error) {
		return shown, issue.MarkAnswersSeen(ctx, tx, rows)
	})
}

type searchTasksArguments struct {
	Query  string             `json:"query,omitempty" maxLength:"500" doc:"Leave out to list all"`
	Status []enum.IssueStatus `json:"status,omitempty" maxItems:"7" enum:"backlog,todo,in_progress,in_review,blocked,done,cancelled" doc:"Only tasks with one of these"`
	PageArguments
}

type tasksResult struct {
	Tasks      []taskInfo `json:"tasks"`
	NextCursor *string    `json:"nextCursor"`
}

func (a *Authority) searchTasks(ctx context.Context, c call, in searchTasksArguments) (tasksResult, error) {
	page, err := a.Issues.List(ctx, c.actor, c.actor.CompanyID, issue.Filter{Query: in.Query, Status: in.Status}, in.request())
	return tasksResult{convert(page.Items, infoOfTask), ptr.NonZero(page.Next)}, err
}

type agentsResult struct {
	Agents     []agentInfo `json:"agents"`
	NextCursor *string     `json:"nextCursor"`
}

func (a *Authority) listAgents(ctx context.Context, c call, in PageArguments) (agentsResult, error) {
	page, err := control.ListOf(ctx, c.actor.CompanyID, in.request(), a.Store.ListAgents, func(row db.Agent) (agentInfo, string) {
		return infoOfAgent(row), row.ID
	})
	return agentsResult{page.Items, ptr.NonZero(page.Next)}, err
}

type projectInfo struct {
	ID            string `json:"id"`
	Name          string `json:"name"`
	HasRepository bool   `json:"hasRepository"`
}

type projectsResult struct {
	Projects   []projectInfo `json:"projects"`
	NextCursor *string       `json:"nextCursor"`
}

func (a *Authority) listProjects(ctx context.Context, c call, in PageArguments) (projectsResult, error) {
	page, err := a.Issues.ListProjects(ctx, c.actor, c.actor.CompanyID, in.request())
	return projectsResult{convert(page.Items, func(p issue.Project) projectInfo {
		return projectInfo{ID: p.ID, Name: p.Name, HasRepository: p.Repository != ""}
	}), ptr.NonZero(page.Next)}, err
}
