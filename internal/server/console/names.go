package console

import (
	"cmp"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

// who returns the name of the agent or the user, whichever id is set. If both are nil, it returns "Belay".
func (v *visit) who(agentID, userID *string) string {
	switch {
	case agentID != nil:
		return v.agentName(*agentID)
	case userID == nil:
		return "Belay"
	case *userID == control.OperatorUserID || *userID == control.LocalUserID:
		return "Operator"
	}
	return v.nameAmong(v.userOptions(), *userID, "A former user")
}

func (v *visit) agentName(id string) string {
	return v.nameAmong(v.agentOptions(), id, "A deleted agent")
}

// nameAmong returns the name of a user or an agent. That of a deleted one comes from the activity log.
func (v *visit) nameAmong(present []option, id, otherwise string) string {
	if name := labelOf(present, id, ""); name != "" || id == "" {
		return cmp.Or(name, otherwise)
	}
	if _, known := v.formerNames[id]; !known {
		v.formerNames[id] = otherwise
		about := route.ListActivity.Where(route.ActivityQuery{Filter: audit.Filter{EntityID: id}})
		for _, last := range list(v, about.At(v.company.ID), 1) {
			v.formerNames[id] = cmp.Or(last.EntityName, otherwise)
		}
	}
	return v.formerNames[id]
}

func (v *visit) projectName(id *string) string {
	return labelOf(v.projectOptions(), ptr.Value(id), "")
}

func labelOf(options []option, value, otherwise string) string {
	for _, o := range options {
		if o.value == value {
			return cmp.Or(o.label, otherwise)
		}
	}
	return otherwise
}

func (v *visit) agentOptions() (options []option) {
	for _, agent := range v.agents() {
		options = append(options, option{agent.ID, agent.Name})
	}
	return options
}

func (v *visit) userOptions() (options []option) {
	for _, user := range v.users() {
		options = append(options, option{user.ID, user.Name})
	}
	return options
}

func (v *visit) projectOptions() (options []option) {
	for _, project := range v.projects() {
		options = append(options, option{project.ID, project.Name})
	}
	return options
}
