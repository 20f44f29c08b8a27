package api

import (
	"net/http"

	"github.com/belay/belay/internal/control"
)

const maxProjectBody = 16 << 20

func (a *API) registerProjects() {
	paged(a, operation{id: "GET " + company + "/projects", policy: control.PolicyRead, summary: "List projects", tool: "list_projects"}, a.Issues.ListProjects)
	withBody(a, operation{
		id: "POST " + company + "/projects", policy: control.PolicyWrite, status: http.StatusCreated, maxBody: maxProjectBody, summary: "Create a project",
	}, a.Issues.CreateProject)
	plain(a, operation{id: "GET /api/projects/{id}", policy: control.PolicyRead, summary: "Get a project"}, a.Issues.GetProject)
	withBody(a, operation{
		id: "PATCH /api/projects/{id}", policy: control.PolicyWrite, maxBody: maxProjectBody, summary: "Update a project",
		description: "An agent cannot change repository, baseBranch, setup or check.",
	}, a.Issues.UpdateProject)
	plain(a, operation{id: "DELETE /api/projects/{id}", policy: control.PolicyWrite, summary: "Delete a project"}, a.Issues.DeleteProject)
}
