package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
)

const revisions = "/api/agents/{id}/instructions/revisions"

// maxInstructionsBody leaves room for several files at their own limit.
const maxInstructionsBody = 16 << 20

func (a *API) registerAgents() {
	paged(a, operation{id: "GET " + company + "/agents", policy: control.PolicyRead, summary: "List agents", tool: "list_agents"}, a.Org.ListAgents)
	withBody(a, operation{id: "POST " + company + "/agents", policy: control.PolicyAdmin, status: http.StatusCreated, summary: "Create an agent", tool: "hire_agent"}, a.Org.CreateAgent)
	plain(a, operation{id: "GET /api/agents/{id}", policy: control.PolicyRead, summary: "Get an agent"}, a.Org.GetAgent)
	withBody(a, operation{id: "PATCH /api/agents/{id}", policy: control.PolicyAdmin, summary: "Update an agent"}, a.Org.UpdateAgent)
	plain(a, operation{id: "DELETE /api/agents/{id}", policy: control.PolicyAdmin, summary: "Delete an agent"}, a.Org.DeleteAgent)

	plain(a, operation{
		id: "POST /api/agents/{id}/pause", policy: control.PolicyLifecycle, summary: "Pause an agent",
		description: "Its live runs are cancelled, and their issues are taken up again when it is resumed.",
	}, a.Org.PauseAgent)
	plain(a, operation{id: "POST /api/agents/{id}/resume", policy: control.PolicyLifecycle, summary: "Resume an agent"}, a.Org.ResumeAgent)
	plain(a, operation{id: "POST /api/agents/{id}/terminate", policy: control.PolicyLifecycle, summary: "Terminate an agent", description: "This is final."}, a.Org.TerminateAgent)

	plain(a, operation{id: "GET /api/agents/{id}/instructions", policy: control.PolicyRead, summary: "Get an agent's instructions"}, a.Org.GetInstructions)
	withBody(a, operation{
		id: "PUT /api/agents/{id}/instructions", policy: control.PolicyAdmin, maxBody: maxInstructionsBody, summary: "Replace an agent's instructions",
	}, a.Org.PutInstructions)
	paged(a, operation{
		id: "GET " + revisions, policy: control.PolicyRead, summary: "List the revisions of an agent's instructions", description: "Newest first, conflicts included.",
	}, a.Org.ListRevisions)
	register(a, operation{id: "GET " + revisions + "/{revisionId}", policy: control.PolicyRead, summary: "Get a revision of an agent's instructions", description: "By its id or its number."},
		func(ctx context.Context, r request, _ *struct{}) (*body[org.Instructions], error) {
			return reply(a.Org.GetRevision(ctx, r.actor, r.id(), r.params[1]))
		})
	register(a, operation{
		id: "POST " + revisions + "/{revisionId}/restore", policy: control.PolicyAdmin, summary: "Restore a revision of an agent's instructions",
		description: "Its files become the newest revision. This is also how a conflict is accepted.",
	}, func(ctx context.Context, r request, in *body[*org.RevisionBase]) (*body[org.Instructions], error) {
		return reply(a.Org.RestoreRevision(ctx, r.actor, r.id(), r.params[1], *cmp.Or(in.Body, &org.RevisionBase{})))
	})
}
