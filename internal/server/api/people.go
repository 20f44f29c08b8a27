package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/org"
)

func (a *API) registerPeople() {
	paged(a, operation{id: "GET " + company + "/users", policy: control.PolicyRead, summary: "List users"}, a.Org.ListUsers)
	withBody(a, operation{id: "POST " + company + "/users", policy: control.PolicyAdmin, status: http.StatusCreated, summary: "Create a user"}, a.Org.CreateUser)
	plain(a, operation{id: "GET /api/users/{id}", policy: control.PolicyRead, summary: "Get a user", description: "The id me is the caller's own."}, a.Org.GetUser)
	withBody(a, operation{id: "PATCH /api/users/{id}", policy: control.PolicyAdmin, summary: "Update a user"}, a.Org.UpdateUser)
	plain(a, operation{id: "DELETE /api/users/{id}", policy: control.PolicyAdmin, summary: "Delete a user"}, a.Org.DeleteUser)

	token := func(id, summary string, status int) operation {
		return operation{id: id, summary: summary, status: status, policy: control.PolicyCredential, anyRole: true}
	}
	paged(a, token("GET "+company+"/tokens", "List tokens", http.StatusOK), a.Org.ListTokens)
	withBody(a, token("POST "+company+"/tokens", "Create a token", http.StatusCreated), a.Org.CreateToken)
	plain(a, token("GET /api/tokens/{id}", "Get a token", http.StatusOK), a.Org.GetToken)
	withBody(a, token("PATCH /api/tokens/{id}", "Rename a token", http.StatusOK), a.Org.RenameToken)
	plain(a, token("DELETE /api/tokens/{id}", "Revoke a token or a key", http.StatusOK), a.Org.RevokeToken)
	register(a, token("POST /api/sign-in-links", "Create a link that signs a browser in to the console", http.StatusCreated),
		func(ctx context.Context, r request, in *body[*org.SignInLinkDraft]) (*body[org.SignInLink], error) {
			return reply(a.Org.CreateSignInLink(ctx, r.actor, a.SignInURL, *cmp.Or(in.Body, &org.SignInLinkDraft{})))
		})

	paged(a, operation{id: "GET /api/agents/{id}/keys", policy: control.PolicyCredential, summary: "List an agent's keys"}, a.Org.ListKeys)
	withBody(a, operation{id: "POST /api/agents/{id}/keys", policy: control.PolicyCredential, status: http.StatusCreated, summary: "Create a key for an agent"}, a.Org.CreateKey)

	type approvalQuery struct {
		Status string `query:"status" enum:"pending,approved,rejected"`
		control.PageRequest
	}
	register(a, operation{id: "GET " + company + "/approvals", policy: control.PolicyLifecycle, summary: "List approvals"},
		func(ctx context.Context, r request, in *approvalQuery) (*page[connection.Approval], error) {
			return replyPage(a.Access.List(ctx, r.actor, r.id(), in.Status, in.PageRequest))
		})
	plain(a, operation{id: "GET /api/approvals/{id}", policy: control.PolicyLifecycle, summary: "Get an approval"}, a.Access.Get)
	plain(a, operation{id: "POST /api/approvals/{id}/approve", policy: control.PolicyLifecycle, summary: "Approve a request"}, a.Access.Approve)
	plain(a, operation{id: "POST /api/approvals/{id}/reject", policy: control.PolicyLifecycle, summary: "Reject a request for approval"}, a.Access.Reject)
}
