package route

import "github.com/belay/belay/internal/control/issue"

// Projects.
var (
	ListProjects  = List[issue.Project](company + "/projects")
	CreateProject = Post[issue.ProjectDraft, issue.Project](company + "/projects")
	GetProject    = Get[issue.Project]("/api/projects/{id}")
	UpdateProject = Patch[issue.ProjectPatch, issue.Project]("/api/projects/{id}")
	DeleteProject = Delete[issue.Project]("/api/projects/{id}")
)
