package api

import (
	"net/http"

	"github.com/belay/belay/internal/control"
)

func (a *API) registerSecrets() {
	paged(a, operation{id: "GET " + company + "/secrets", policy: control.PolicyCredential, summary: "List secrets"}, a.Secrets.List)
	withBody(a, operation{id: "POST " + company + "/secrets", policy: control.PolicyCredential, status: http.StatusCreated, summary: "Create a secret"}, a.Secrets.Create)
	plain(a, operation{id: "GET /api/secrets/{id}", policy: control.PolicyCredential, summary: "Get a secret", description: "The value is never shown."}, a.Secrets.Get)
	withBody(a, operation{id: "PATCH /api/secrets/{id}", policy: control.PolicyCredential, summary: "Update a secret"}, a.Secrets.Update)
	plain(a, operation{id: "DELETE /api/secrets/{id}", policy: control.PolicyCredential, summary: "Delete a secret"}, a.Secrets.Delete)
}
