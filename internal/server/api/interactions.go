package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerInteractions() {
	paged(a, route.ListPendingInteractions, operation{
		policy: control.PolicyRead, summary: "List pending questions", description: "All interactions that wait for a person.",
	}, a.Issues.ListPending)
	paged(a, route.ListInteractions, operation{
		policy: control.PolicyRead, summary: "List an issue's questions and answers", tool: "get_task_history",
	}, a.Issues.ListInteractions)
	withBody(a, route.CreateInteraction, operation{
		policy: control.PolicyWrite, status: http.StatusCreated,
		tool: "request_human_input", summary: "Ask a person a question, or for confirmation",
		description: "A run gets 409 while a person's newer comment has not been delivered to it.",
	}, a.Issues.CreateInteraction)
	serve(a, route.GetInteraction, operation{
		policy: control.PolicyRead, summary: "Get an interaction", description: "One question, with its answer.",
	}, func(ctx context.Context, r request, _ route.None) (issue.Interaction, error) {
		return a.Issues.GetInteraction(ctx, r.actor, r.id(), r.params[1])
	})
	nestedWithBody(a, route.AnswerInteraction, operation{policy: control.PolicyLifecycle, summary: "Answer questions"}, a.Issues.Respond)
	nestedWithBody(a, route.AcceptInteraction, operation{policy: control.PolicyLifecycle, summary: "Accept a confirmation"}, a.Issues.Accept)
	nestedWithBody(a, route.RejectInteraction, operation{policy: control.PolicyLifecycle, summary: "Reject an interaction"}, a.Issues.Reject)
	nestedWithBody(a, route.CancelInteraction, operation{
		policy: control.PolicyLifecycle, summary: "Cancel an interaction",
	}, a.Issues.CancelInteraction)
}
