package api

import (
	"net/http"

	"github.com/belay/belay/internal/control"
)

func (a *API) registerSkills() {
	paged(a, operation{id: "GET " + company + "/skills", policy: control.PolicyRead, summary: "List skills"}, a.Skills.List)
	withBody(a, operation{id: "POST " + company + "/skills/import", policy: control.PolicyAdmin, status: http.StatusCreated, summary: "Import skills"}, a.Skills.Import)
	plain(a, operation{id: "GET /api/skills/{id}", policy: control.PolicyRead, summary: "Get a skill"}, a.Skills.Get)
	plain(a, operation{id: "DELETE /api/skills/{id}", policy: control.PolicyAdmin, summary: "Delete a skill"}, a.Skills.Delete)

	plain(a, operation{id: "GET /api/agents/{id}/skills", policy: control.PolicyRead, summary: "List an agent's skills"}, a.Skills.Assigned)
	withBody(a, operation{id: "PUT /api/agents/{id}/skills", policy: control.PolicyAdmin, summary: "Assign skills to an agent"}, a.Skills.Assign)
}
