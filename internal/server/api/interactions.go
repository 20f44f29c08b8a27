package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
)

func (a *API) registerInteractions() {
	const all, one = "/api/issues/{id}/interactions", "/api/issues/{id}/interactions/{interactionId}"
	paged(a, operation{
		id: "GET " + company + "/interactions", policy: control.PolicyRead, summary: "List pending questions", description: "All interactions that wait for a person.",
	}, a.Issues.ListPending)
	paged(a, operation{id: "GET " + all, policy: control.PolicyRead, summary: "List an issue's questions and answers", tool: "get_task_history"}, a.Issues.ListInteractions)
	withBody(a, operation{
		id: "POST " + all, policy: control.PolicyWrite, status: http.StatusCreated, tool: "request_human_input", summary: "Ask a person a question, or for confirmation",
		description: "A run gets 409 while a person's newer comment has not been delivered to it.",
	}, a.Issues.CreateInteraction)
	register(a, operation{id: "GET " + one, policy: control.PolicyRead, summary: "Get an interaction", description: "One question, with its answer."},
		func(ctx context.Context, r request, _ *struct{}) (*body[issue.Interaction], error) {
			return reply(a.Issues.GetInteraction(ctx, r.actor, r.id(), r.params[1]))
		})
	nestedWithBody(a, operation{id: "POST " + one + "/respond", policy: control.PolicyLifecycle, summary: "Answer questions"}, a.Issues.Respond)
	nestedWithBody(a, operation{id: "POST " + one + "/accept", policy: control.PolicyLifecycle, summary: "Accept a confirmation"}, a.Issues.Accept)
	nestedWithBody(a, operation{id: "POST " + one + "/reject", policy: control.PolicyLifecycle, summary: "Reject an interaction"}, a.Issues.Reject)
	nestedWithBody(a, operation{id: "POST " + one + "/cancel", policy: control.PolicyLifecycle, summary: "Cancel an interaction"}, a.Issues.CancelInteraction)
}
