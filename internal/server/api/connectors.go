package api

import (
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerConnectors() {
	const admin, created, operatorOnly = control.PolicyAdmin, http.StatusCreated, "Only the operator may."
	s := a.Connectors

	paged(a, route.ListConnectors, operation{policy: admin, summary: "List installed connectors"}, s.List)
	withBody(a, route.CreateConnector, operation{
		policy: admin, status: created, summary: "Install a connector", description: operatorOnly,
	}, s.Create)
	plain(a, route.GetConnector, operation{policy: admin, summary: "Get a connector"}, s.Get)
	withBody(a, route.UpdateConnector, operation{policy: admin, summary: "Update a connector", description: operatorOnly}, s.Update)
	plain(a, route.DeleteConnector, operation{policy: admin, summary: "Delete a connector", description: operatorOnly}, s.Delete)
	withBody(a, route.UpgradeConnector, operation{policy: admin, summary: "Upgrade a connector", description: operatorOnly}, s.Upgrade)
	plain(a, route.RollBackConnector, operation{policy: admin, summary: "Roll back a connector", description: operatorOnly}, s.Rollback)
	plain(a, route.RepairConnector, operation{policy: admin, summary: "Repair a connector", description: operatorOnly}, s.Repair)

	paged(a, route.ListRuntimes, operation{policy: admin, summary: "List connectors' interpreters"}, s.ListRuntimes)
	withBody(a, route.CreateRuntime, operation{
		policy: admin, status: created, summary: "Supply an interpreter for connectors", description: operatorOnly,
	}, s.AddRuntime)
	plain(a, route.GetRuntime, operation{policy: admin, summary: "Get a connector interpreter"}, s.GetRuntime)
	plain(a, route.DeleteRuntime, operation{
		policy: admin, summary: "Forget a connector interpreter", description: operatorOnly,
	}, s.DeleteRuntime)
	withBody(a, route.AcceptRuntime, operation{
		policy: admin, summary: "Accept a connector's changed interpreter", description: operatorOnly,
	}, s.AcceptRuntime)

	paged(a, route.ListSigners, operation{policy: admin, summary: "List trusted connector signers"}, s.ListKeys)
	withBody(a, route.CreateSigner, operation{
		policy: admin, status: created, summary: "Trust a connector signer", description: operatorOnly,
	}, s.AddKey)
	plain(a, route.GetSigner, operation{policy: admin, summary: "Get a trusted connector signer"}, s.GetKey)
	plain(a, route.DeleteSigner, operation{policy: admin, summary: "Stop trusting a connector signer", description: operatorOnly}, s.DeleteKey)
}
