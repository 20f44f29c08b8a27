package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerPeople() {
	paged(a, route.ListUsers, operation{policy: control.PolicyRead, summary: "List users"}, a.Org.ListUsers)
	withBody(a, route.CreateUser, operation{
		policy: control.PolicyAdmin, status: http.StatusCreated, summary: "Create a user",
	}, a.Org.CreateUser)
	plain(a, route.GetUser, operation{
		policy: control.PolicyRead, summary: "Get a user", description: "The id me is the caller's own.",
	}, a.Org.GetUser)
	withBody(a, route.UpdateUser, operation{policy: control.PolicyAdmin, summary: "Update a user"}, a.Org.UpdateUser)
	plain(a, route.DeleteUser, operation{policy: control.PolicyAdmin, summary: "Delete a user"}, a.Org.DeleteUser)

	token := func(summary string, status int) operation {
		return operation{summary: summary, status: status, policy: control.PolicyCredential, anyRole: true}
	}
	paged(a, route.ListTokens, token("List tokens", http.StatusOK), a.Org.ListTokens)
	withBody(a, route.CreateToken, token("Create a token", http.StatusCreated), a.Org.CreateToken)
	plain(a, route.GetToken, token("Get a token", http.StatusOK), a.Org.GetToken)
	withBody(a, route.RenameToken, token("Rename a token", http.StatusOK), a.Org.RenameToken)
	plain(a, route.RevokeToken, token("Revoke a token or a key", http.StatusOK), a.Org.RevokeToken)
	serveBody(a, route.CreateSignInLink, token("Create a link that signs a browser in to the console", http.StatusCreated),
		func(ctx context.Context, r request, in *org.SignInLinkDraft) (org.SignInLink, error) {
			return a.Org.CreateSignInLink(ctx, r.actor, a.SignInURL, *cmp.Or(in, &org.SignInLinkDraft{}))
		})

	paged(a, route.ListAgentKeys, operation{policy: control.PolicyCredential, summary: "List an agent's keys"}, a.Org.ListKeys)
	withBody(a, route.CreateAgentKey, operation{
		policy: control.PolicyCredential, status: http.StatusCreated, summary: "Create a key for an agent",
	}, a.Org.CreateKey)

	servePage(a, route.ListApprovals, operation{policy: control.PolicyLifecycle, summary: "List approvals"},
		func(ctx context.Context, r request, in route.ApprovalQuery) (control.Page[connection.Approval], error) {
			return a.Connections.List(ctx, r.actor, r.id(), in.Status, in.PageRequest)
		})
	plain(a, route.GetApproval, operation{policy: control.PolicyLifecycle, summary: "Get an approval"}, a.Connections.Get)
	withQuery(a, route.Approve, operation{policy: control.PolicyLifecycle, summary: "Approve a request"}, a.Connections.Approve)
	plain(a, route.RejectApproval, operation{policy: control.PolicyLifecycle, summary: "Reject a request for approval"}, a.Connections.Reject)
	plain(a, route.RevokeApproval, operation{
		policy: control.PolicyLifecycle, summary: "Revoke an approval of later calls",
	}, a.Connections.Revoke)
}
