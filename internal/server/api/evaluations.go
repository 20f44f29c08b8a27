package api

import (
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerEvaluations() {
	withBody(a, route.StartAttempts, operation{
		policy: control.PolicyLifecycle, status: http.StatusCreated, summary: "Start several attempts",
		description: "Each is a contained trial on a branch of its own.",
	}, a.Evals.StartAttempts)
	plain(a, route.GetAttempts, operation{policy: control.PolicyLifecycle, summary: "Get the attempts, ranked"}, a.Evals.GetAttempts)
	withBody(a, route.PickAttempt, operation{
		policy: control.PolicyLifecycle, summary: "Pick an attempt", description: "Its work is kept, and the rest are discarded.",
	}, a.Evals.Pick)

	withBody(a, route.CreateEvaluation, operation{
		policy: control.PolicyAdmin, status: http.StatusCreated, maxBody: maxInstructionsBody, summary: "Prepare an evaluation",
		description: "It answers at once. The evaluation is ready, with its estimate, once a runner has tried the checks of past work.",
	}, a.Evals.Create)
	paged(a, route.ListEvaluations, operation{
		policy: control.PolicyLifecycle, summary: "List evaluations", description: "Newest first.",
	}, a.Evals.List)
	plain(a, route.GetEvaluation, operation{policy: control.PolicyLifecycle, summary: "Get an evaluation's report"}, a.Evals.Get)
	plain(a, route.StartEvaluation, operation{
		policy: control.PolicyAdmin, summary: "Start an evaluation", description: "One that was stopped goes on where it was.",
	}, a.Evals.Start)
	plain(a, route.StopEvaluation, operation{policy: control.PolicyLifecycle, summary: "Stop an evaluation"}, a.Evals.Stop)
}
