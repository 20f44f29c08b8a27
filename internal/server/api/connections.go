package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/signature"
	"github.com/belay/belay/internal/route"
)

// maxConnectionBytes is large because a connection may include an OpenAPI document.
const maxConnectionBytes = 96 << 20

func (a *API) registerConnections() {
	const admin = control.PolicyAdmin
	paged(a, route.ListConnections, operation{
		policy: admin, summary: "List connections", description: "Outside services and MCP servers, with their health.",
	}, a.Connections.ListConnections)
	withBody(a, route.CreateConnection, operation{
		policy: admin, status: http.StatusCreated, maxBody: maxConnectionBytes, summary: "Create a connection",
	}, a.Connections.CreateConnection)
	plain(a, route.GetConnection, operation{policy: admin, summary: "Get a connection"}, a.Connections.GetConnection)
	withBody(a, route.UpdateConnection, operation{
		policy: admin, maxBody: maxConnectionBytes, summary: "Update a connection",
	}, a.Connections.UpdateConnection)
	plain(a, route.DeleteConnection, operation{policy: admin, summary: "Delete a connection"}, a.Connections.DeleteConnection)
	plain(a, route.RefreshConnection, operation{policy: admin, summary: "Check a connection's health and tools"}, a.Connections.Refresh)
	paged(a, route.ListConnectionTools, operation{policy: admin, summary: "List a connection's tools"}, a.Connections.ListTools)
	withBody(a, route.AcceptConnectionTools, operation{
		policy: admin, summary: "Accept a connection's quarantined tools",
	}, a.Connections.Accept)
	plain(a, route.GetOptIn, operation{
		policy: control.PolicyCredential, anyRole: true, summary: "Get your own opt-in to a connection",
	}, a.Connections.GetOptIn)
	withBody(a, route.OptIn, operation{
		policy: admin, anyRole: true, privateBody: true, summary: "Opt in to a connection",
	}, a.Connections.OptIn)
	plain(a, route.OptOut, operation{policy: admin, anyRole: true, summary: "Opt out of a connection"}, a.Connections.OptOut)

	plain(a, route.GetGrants, operation{policy: admin, summary: "List an agent's tool grants"}, a.Connections.Grants)
	plain(a, route.GetEffectiveTools, operation{policy: admin, summary: "Get the effective tools"}, a.Connections.EffectiveTools)
	withBody(a, route.PutGrants, operation{policy: admin, summary: "Replace an agent's tool grants"}, a.Connections.SetGrants)

	plain(a, route.RotateInboundSecret, operation{
		policy: control.PolicyCredential, summary: "Rotate the signing key of a connection's inbound route",
	}, a.Connections.RotateInboundSecret)
	serve(a, route.DeliverInbound, operation{
		policy: control.PolicyProtocol, public: true, signed: true, status: http.StatusCreated, summary: "Deliver a connection's inbound request",
		description: "Takes any body of up to 1 MiB, with a signature in place of a token.",
	}, func(ctx context.Context, r request, in signature.Headers) (connection.InboundResult, error) {
		return a.Connections.Inbound(ctx, r.id(), in, r.raw)
	})
	a.registerCredentials()
	a.registerPhone()
}

type plainText struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (a *API) registerCredentials() {
	own := func(summary string) operation {
		return operation{summary: summary, policy: control.PolicyCredential, anyRole: true}
	}
	plain(a, route.ListCredentials, own("List who has signed in to a connection"), a.Connections.ListCredentials)
	withBody(a, route.PutCredential, own("Sign in to a connection with a key"), a.Connections.SetCredential)
	serve(a, route.DeleteCredential, own("Sign out of a connection"),
		func(ctx context.Context, r request, in connection.Owner) (connection.Credential, error) {
			return a.Connections.DeleteCredential(ctx, r.actor, r.id(), in)
		})
	withBody(a, route.BeginOAuth, own("Sign in to a connection by OAuth"), a.Connections.BeginSignIn)
	register(a, route.OAuthCallback.Operation, operation{
		policy: control.PolicyProtocol, public: true, anyQuery: true, summary: "Finish an OAuth sign-in",
	}, func(ctx context.Context, r request, _ *struct{}) (*plainText, error) {
		query, _ := url.ParseQuery(r.query) // a malformed query matches no sign-in, and is refused
		return &plainText{
			"text/plain; charset=utf-8", []byte("Belay is signed in. You can close this page.\n"),
		}, a.Connections.FinishSignIn(ctx, query)
	})
}
