package store

import "strings"

// Reach is a set of projects, in the form that queries take: each project's id in square brackets. Both engines can then
// test it in one statement, with
//
//	@reach = '' OR @reach LIKE '%[' || COALESCE(project_id, '') || ']%'
type Reach string

const (
	// AllProjects is the Reach that filters nothing out.
	AllProjects Reach = ""
	// NoProject is the project id of the issues that have no project, which count as one project.
	NoProject = ""
)

// ReachOf returns the set of the given projects.
func ReachOf(first string, others ...string) Reach {
	return Reach("[" + strings.Join(append([]string{first}, others...), "][") + "]")
}

// Has reports whether the project is in the set.
func (r Reach) Has(projectID string) bool {
	return r == AllProjects || strings.Contains(string(r), string(ReachOf(projectID)))
}

// projectIDs lists the members of a set other than AllProjects.
func (r Reach) projectIDs() []string {
	return strings.Split(string(r[1:len(r)-1]), "][")
}
