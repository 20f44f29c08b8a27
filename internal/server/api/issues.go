package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerIssues() {
	servePage(a, route.ListIssues, operation{
		policy: control.PolicyRead, summary: "List or search issues",
		description: "Newest first, by words, status, assignee, project or parent.", tool: "search_tasks",
	}, func(ctx context.Context, r request, in route.IssueQuery) (control.Page[issue.Issue], error) {
		return a.Issues.List(ctx, r.actor, r.id(), in.Filter, in.PageRequest)
	})
	serve(a, route.CountIssues, operation{policy: control.PolicyRead, summary: "Count each board column"},
		func(ctx context.Context, r request, in issue.Filter) ([]issue.StatusCount, error) {
			return a.Issues.Count(ctx, r.actor, r.id(), in)
		})
	withBody(a, route.CreateIssue, operation{
		policy: control.PolicyWrite, status: http.StatusCreated, summary: "Create an issue", tool: "create_task",
	}, a.Issues.Create)
	plain(a, route.GetIssue, operation{
		policy: control.PolicyRead, summary: "Get an issue", description: "By its id, or an identifier such as ACME-7.",
	}, a.Issues.Get)
	withBody(a, route.UpdateIssue, operation{
		policy: control.PolicyWrite, summary: "Update an issue",
		description: "An agent can change plain fields such as title, " +
			"priority and billingCode, but not status, workMode, parent, assignees or blockers.",
	}, a.Issues.Update)
	plain(a, route.DeleteIssue, operation{policy: control.PolicyWrite, summary: "Delete an issue"}, a.Issues.Delete)

	servePage(a, route.ListComments, operation{
		policy: control.PolicyRead, summary: "List an issue's comments",
		description: "Read the discussion, oldest first.", tool: "get_task_history",
	}, func(ctx context.Context, r request, in issue.CommentQuery) (control.Page[issue.Comment], error) {
		return a.Issues.ListComments(ctx, r.actor, r.id(), in)
	})
	withBody(a, route.AddComment, operation{
		policy: control.PolicyWrite, status: http.StatusCreated, summary: "Add a comment to an issue", tool: "report_progress",
	}, a.Issues.AddComment)
	plain(a, route.GetComment, operation{policy: control.PolicyRead, summary: "Get a comment"}, a.Issues.GetComment)
	withBody(a, route.UpdateComment, operation{
		policy: control.PolicyWrite, summary: "Update a comment", description: "Only its author may.",
	}, a.Issues.UpdateComment)
	plain(a, route.DeleteComment, operation{policy: control.PolicyWrite, summary: "Delete a comment"}, a.Issues.DeleteComment)
}
