package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

var userNoun = noun[org.User]{
	singular: "user", plural: "users", header: []string{"NAME", "ROLE", "EMAIL"},
	listRoute: route.ListUsers, getRoute: route.GetUser,
	names: func(u org.User) []string { return []string{u.ID, cmp.Or(ptr.Value(u.Email), u.ID), u.Name} },
	row:   func(u org.User) []string { return []string{u.Name, string(u.Role), ptr.Value(u.Email)} },
}

func (a *app) userCommand() *cobra.Command {
	n := userNoun
	var draft org.UserDraft
	var patch org.UserPatch
	flags := func(f *form, to *org.UserFields) {
		f.clearable(&to.Email, "email", "their address", nil)
		named(f, &to.Role, "role", "owner, member or viewer")
	}
	return group("user", "Manage the company's people", n.list(a), n.show(a),
		addCommand(a, n, route.CreateUser, &draft.Name, &draft, func(f *form) { flags(f, &draft.UserFields) }),
		editCommand(a, n, route.UpdateUser, &patch, func(f *form) {
			f.text(&patch.Name, "name", "their new name")
			flags(f, &patch.UserFields)
		}), n.rm(a, route.DeleteUser), a.userInvite())
}

// actorNames maps the ids of a company's agents and users to their names.
type actorNames map[string]string

func (s *session) actorNames(ctx context.Context) (actorNames, error) {
	agents, err := agentNoun.all(ctx, s)
	if err != nil {
		return nil, err
	}
	users, err := userNoun.all(ctx, s)
	names := actorNames{}
	for _, agent := range agents {
		names[agent.ID] = agent.Name
	}
	for _, user := range users {
		names[user.ID] = user.Name
	}
	return names, err
}

// of returns the name of the agent or the user, whichever id is set. If both are nil, it returns neither.
func (n actorNames) of(agentID, userID *string, neither string) string {
	id := ptr.Value(cmp.Or(agentID, userID))
	return cmp.Or(n[id], id, neither)
}
