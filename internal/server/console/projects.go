package console

import "github.com/belay/belay/internal/route"

func projectListPage(v *visit) screen {
	return screen{title: "Projects", section: "projects", body: projectListView(v, v.projects())}
}

func newProjectPage(v *visit) screen {
	return screen{title: "New project", section: "projects", body: newProjectView(v)}
}

func projectPage(v *visit) screen {
	p := get(v, route.GetProject.At(v.PathValue("id")))
	v.own("project", p.CompanyID)
	return screen{title: p.Name, section: "projects", body: projectView(v, p)}
}
