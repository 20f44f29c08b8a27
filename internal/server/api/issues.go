package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
)

func (a *API) registerIssues() {
	type issueQuery struct {
		issue.Filter
		control.PageRequest
	}
	register(a, operation{id: "GET " + company + "/issues", policy: control.PolicyRead, summary: "List or search issues", description: "Newest first, by words, status, assignee, project or parent.", tool: "search_tasks"},
		func(ctx context.Context, r request, in *issueQuery) (*page[issue.Issue], error) {
			return replyPage(a.Issues.List(ctx, r.actor, r.id(), in.Filter, in.PageRequest))
		})
	withBody(a, operation{id: "POST " + company + "/issues", policy: control.PolicyWrite, status: http.StatusCreated, summary: "Create an issue", tool: "create_task"}, a.Issues.Create)
	plain(a, operation{id: "GET /api/issues/{id}", policy: control.PolicyRead, summary: "Get an issue", description: "By its id, or an identifier such as ACME-7."}, a.Issues.Get)
	withBody(a, operation{
		id: "PATCH /api/issues/{id}", policy: control.PolicyWrite, summary: "Update an issue",
		description: "An agent can change plain fields such as title, priority and billingCode, but not status, workMode, parent, assignees or blockers.",
	}, a.Issues.Update)
	plain(a, operation{id: "DELETE /api/issues/{id}", policy: control.PolicyWrite, summary: "Delete an issue"}, a.Issues.Delete)

	register(a, operation{id: "GET /api/issues/{id}/comments", policy: control.PolicyRead, summary: "List an issue's comments", description: "Read the discussion, oldest first.", tool: "get_task_history"},
		func(ctx context.Context, r request, in *issue.CommentQuery) (*page[issue.Comment], error) {
			return replyPage(a.Issues.ListComments(ctx, r.actor, r.id(), *in))
		})
	withBody(a, operation{
		id: "POST /api/issues/{id}/comments", policy: control.PolicyWrite, status: http.StatusCreated, summary: "Add a comment to an issue", tool: "report_progress",
	}, a.Issues.AddComment)
	plain(a, operation{id: "GET /api/comments/{id}", policy: control.PolicyRead, summary: "Get a comment"}, a.Issues.GetComment)
	withBody(a, operation{id: "PATCH /api/comments/{id}", policy: control.PolicyWrite, summary: "Update a comment", description: "Only its author may."}, a.Issues.UpdateComment)
	plain(a, operation{id: "DELETE /api/comments/{id}", policy: control.PolicyWrite, summary: "Delete a comment"}, a.Issues.DeleteComment)
}
