package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
)

// CallbackPath is where a browser comes back to after an OAuth sign-in.
const CallbackPath = "/api/oauth/callback"

// A connection may come with its OpenAPI document.
const maxConnectionBytes = 16 << 20

func (a *API) registerConnections() {
	const one, admin = "/api/connections/{id}", control.PolicyAdmin
	paged(a, operation{id: "GET " + company + "/connections", policy: admin, summary: "List connections", description: "Outside services and MCP servers, with their health."}, a.Access.ListConnections)
	withBody(a, operation{id: "POST " + company + "/connections", policy: admin, status: http.StatusCreated, maxBody: maxConnectionBytes, summary: "Create a connection"}, a.Access.CreateConnection)
	plain(a, operation{id: "GET " + one, policy: admin, summary: "Get a connection"}, a.Access.GetConnection)
	withBody(a, operation{id: "PATCH " + one, policy: admin, maxBody: maxConnectionBytes, summary: "Update a connection"}, a.Access.UpdateConnection)
	plain(a, operation{id: "DELETE " + one, policy: admin, summary: "Delete a connection"}, a.Access.DeleteConnection)
	plain(a, operation{id: "POST " + one + "/refresh", policy: admin, summary: "Check a connection's health and tools"}, a.Access.Refresh)
	paged(a, operation{id: "GET " + one + "/tools", policy: admin, summary: "List a connection's tools"}, a.Access.ListTools)
	withBody(a, operation{id: "POST " + one + "/accept", policy: admin, summary: "Accept a connection's quarantined tools"}, a.Access.Accept)
	plain(a, operation{id: "POST " + one + "/opt-in", policy: admin, anyRole: true, summary: "Opt in to a connection"}, a.Access.OptIn)
	plain(a, operation{id: "DELETE " + one + "/opt-in", policy: admin, anyRole: true, summary: "Opt out of a connection"}, a.Access.OptOut)

	plain(a, operation{id: "GET /api/agents/{id}/tools", policy: admin, summary: "List an agent's tool grants"}, a.Access.Grants)
	withBody(a, operation{id: "PUT /api/agents/{id}/tools", policy: admin, summary: "Replace an agent's tool grants"}, a.Access.SetGrants)

	plain(a, operation{id: "POST " + one + "/rotate-secret", policy: control.PolicyCredential, summary: "Rotate the signing key of a connection's inbound route"}, a.Access.RotateInboundSecret)
	register(a, operation{
		id: "POST " + one + "/inbound", policy: control.PolicyProtocol, public: true, signed: true, status: http.StatusCreated, summary: "Deliver a connection's inbound request",
		description: "Takes any body of up to 1 MiB, with a signature in place of a token.",
	}, func(ctx context.Context, r request, in *control.Signed) (*body[connection.Brought], error) {
		return reply(a.Access.Inbound(ctx, r.id(), *in, r.raw))
	})
	a.registerCredentials(one)
}

type plainText struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (a *API) registerCredentials(one string) {
	own := func(id, summary string) operation {
		return operation{id: id, summary: summary, policy: control.PolicyCredential, anyRole: true}
	}
	plain(a, own("GET "+one+"/credentials", "List who has signed in to a connection"), a.Access.ListCredentials)
	withBody(a, own("PUT "+one+"/credentials", "Sign in to a connection with a key"), a.Access.SetCredential)
	register(a, own("DELETE "+one+"/credentials", "Sign out of a connection"), func(ctx context.Context, r request, in *connection.Owner) (*body[connection.Credential], error) {
		return reply(a.Access.DeleteCredential(ctx, r.actor, r.id(), *in))
	})
	withBody(a, own("POST "+one+"/oauth", "Sign in to a connection by OAuth"), a.Access.BeginSignIn)
	register(a, operation{id: "GET " + CallbackPath, policy: control.PolicyProtocol, public: true, anyQuery: true, summary: "Finish an OAuth sign-in"},
		func(ctx context.Context, r request, _ *struct{}) (*plainText, error) {
			query, _ := url.ParseQuery(r.query) // what does not parse names no sign-in
			return &plainText{"text/plain; charset=utf-8", []byte("Belay is signed in. You can close this page.\n")}, a.Access.FinishSignIn(ctx, query)
		})
}
