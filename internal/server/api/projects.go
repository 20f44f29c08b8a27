package api

import (
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/route"
)

const maxProjectBody = 16 << 20

func (a *API) registerProjects() {
	paged(a, route.ListProjects, operation{policy: control.PolicyRead, summary: "List projects", tool: "list_projects"}, a.Issues.ListProjects)
	withBody(a, route.CreateProject, operation{
		policy: control.PolicyWrite, status: http.StatusCreated, maxBody: maxProjectBody, summary: "Create a project",
	}, a.Issues.CreateProject)
	plain(a, route.GetProject, operation{policy: control.PolicyRead, summary: "Get a project"}, a.Issues.GetProject)
	withBody(a, route.UpdateProject, operation{
		policy: control.PolicyWrite, maxBody: maxProjectBody, summary: "Update a project",
		description: "An agent cannot change repository, baseBranch, setup or check.",
	}, a.Issues.UpdateProject)
	plain(a, route.DeleteProject, operation{policy: control.PolicyWrite, summary: "Delete a project"}, a.Issues.DeleteProject)
}
