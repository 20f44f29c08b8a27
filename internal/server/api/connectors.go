package api

import (
	"net/http"

	"github.com/belay/belay/internal/control"
)

func (a *API) registerConnectors() {
	const admin, created, operatorOnly = control.PolicyAdmin, http.StatusCreated, "Only the operator may."
	s := a.Connectors

	const all, one = company + "/connectors", "/api/connectors/{id}"
	paged(a, operation{id: "GET " + all, policy: admin, summary: "List installed connectors"}, s.List)
	withBody(a, operation{id: "POST " + all, policy: admin, status: created, summary: "Install a connector", description: operatorOnly}, s.Create)
	plain(a, operation{id: "GET " + one, policy: admin, summary: "Get a connector"}, s.Get)
	withBody(a, operation{id: "PATCH " + one, policy: admin, summary: "Update a connector", description: operatorOnly}, s.Update)
	plain(a, operation{id: "DELETE " + one, policy: admin, summary: "Delete a connector", description: operatorOnly}, s.Delete)
	withBody(a, operation{id: "POST " + one + "/upgrade", policy: admin, summary: "Upgrade a connector", description: operatorOnly}, s.Upgrade)
	plain(a, operation{id: "POST " + one + "/rollback", policy: admin, summary: "Roll back a connector", description: operatorOnly}, s.Rollback)
	plain(a, operation{id: "POST " + one + "/repair", policy: admin, summary: "Repair a connector", description: operatorOnly}, s.Repair)

	const runtimes, runtime = company + "/connector-runtimes", "/api/connector-runtimes/{id}"
	paged(a, operation{id: "GET " + runtimes, policy: admin, summary: "List connectors' interpreters"}, s.ListRuntimes)
	withBody(a, operation{id: "POST " + runtimes, policy: admin, status: created, summary: "Supply an interpreter for connectors", description: operatorOnly}, s.AddRuntime)
	plain(a, operation{id: "GET " + runtime, policy: admin, summary: "Get a connector interpreter"}, s.GetRuntime)
	plain(a, operation{id: "DELETE " + runtime, policy: admin, summary: "Forget a connector interpreter", description: operatorOnly}, s.DeleteRuntime)
	withBody(a, operation{id: "POST " + runtime + "/accept", policy: admin, summary: "Accept a connector's changed interpreter", description: operatorOnly}, s.AcceptRuntime)

	const keys, key = company + "/connector-keys", "/api/connector-keys/{id}"
	paged(a, operation{id: "GET " + keys, policy: admin, summary: "List trusted connector signers"}, s.ListKeys)
	withBody(a, operation{id: "POST " + keys, policy: admin, status: created, summary: "Trust a connector signer", description: operatorOnly}, s.AddKey)
	plain(a, operation{id: "GET " + key, policy: admin, summary: "Get a trusted connector signer"}, s.GetKey)
	plain(a, operation{id: "DELETE " + key, policy: admin, summary: "Stop trusting a connector signer", description: operatorOnly}, s.DeleteKey)
}
