package console

import (
	"cmp"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/ptr"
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
	return labelOf(v.userOptions(), *userID, "A former user")
}

func (v *visit) agentName(id string) string { return labelOf(v.agentOptions(), id, "A deleted agent") }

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
