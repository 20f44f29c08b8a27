package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/route"
)

// maxInstructionsBody has room for several instruction files of the largest size.
const maxInstructionsBody = 16 << 20

func (a *API) registerAgents() {
	paged(a, route.ListAgents, operation{policy: control.PolicyRead, summary: "List agents", tool: "list_agents"}, a.Org.ListAgents)
	withBody(a, route.CreateAgent, operation{
		policy: control.PolicyAdmin, status: http.StatusCreated, summary: "Create an agent", tool: "hire_agent",
	}, a.Org.CreateAgent)
	plain(a, route.GetAgent, operation{policy: control.PolicyRead, summary: "Get an agent"}, a.Org.GetAgent)
	withBody(a, route.UpdateAgent, operation{policy: control.PolicyAdmin, summary: "Update an agent"}, a.Org.UpdateAgent)
	plain(a, route.DeleteAgent, operation{policy: control.PolicyAdmin, summary: "Delete an agent"}, a.Org.DeleteAgent)

	plain(a, route.PauseAgent, operation{
		policy: control.PolicyLifecycle, summary: "Pause an agent",
		description: "Its live runs are cancelled, and their issues are taken up again when it is resumed.",
	}, a.Org.PauseAgent)
	plain(a, route.ResumeAgent, operation{policy: control.PolicyLifecycle, summary: "Resume an agent"}, a.Org.ResumeAgent)
	plain(a, route.TerminateAgent, operation{
		policy: control.PolicyLifecycle, summary: "Terminate an agent", description: "This is final.",
	}, a.Org.TerminateAgent)

	plain(a, route.GetInstructions, operation{policy: control.PolicyRead, summary: "Get an agent's instructions"}, a.Org.GetInstructions)
	withBody(a, route.PutInstructions, operation{
		policy: control.PolicyAdmin, maxBody: maxInstructionsBody, summary: "Replace an agent's instructions",
	}, a.Org.PutInstructions)
	paged(a, route.ListInstructionRevisions, operation{
		policy: control.PolicyRead, summary: "List the revisions of an agent's instructions", description: "Newest first, conflicts included.",
	}, a.Org.ListRevisions)
	serve(a, route.GetInstructionRevision, operation{
		policy: control.PolicyRead, summary: "Get a revision of an agent's instructions", description: "By its id or its number.",
	}, func(ctx context.Context, r request, _ route.None) (org.Instructions, error) {
		return a.Org.GetRevision(ctx, r.actor, r.id(), r.params[1])
	})
	serveBody(a, route.RestoreInstructionRevision, operation{
		policy: control.PolicyAdmin, summary: "Restore a revision of an agent's instructions",
		description: "Its files become the newest revision. This is also how a conflict is accepted.",
	}, func(ctx context.Context, r request, in *org.RevisionBase) (org.Instructions, error) {
		return a.Org.RestoreRevision(ctx, r.actor, r.id(), r.params[1], *cmp.Or(in, &org.RevisionBase{}))
	})
}
