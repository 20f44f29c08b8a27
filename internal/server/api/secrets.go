package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerSecrets() {
	paged(a, route.ListSecrets, operation{policy: control.PolicyCredential, summary: "List secrets"}, a.Secrets.List)
	withBody(a, route.CreateSecret, operation{
		policy: control.PolicyCredential, status: http.StatusCreated, summary: "Create a secret",
	}, a.Secrets.Create)
	plain(a, route.GetSecret, operation{
		policy: control.PolicyCredential, summary: "Get a secret", description: "The value is never shown.",
	}, a.Secrets.Get)
	withBody(a, route.UpdateSecret, operation{policy: control.PolicyCredential, summary: "Update a secret"}, a.Secrets.Update)
	plain(a, route.DeleteSecret, operation{policy: control.PolicyCredential, summary: "Delete a secret"}, a.Secrets.Delete)
	plain(a, route.RevealSecret, operation{
		policy: control.PolicyCredential, agentKey: true, summary: "Reveal a secret's value",
		description: "Only with an agent's key, and only for a secret that this agent's env names.",
	}, a.revealSecret)
}

func (a *API) revealSecret(ctx context.Context, actor control.Actor, key string) (secret.Revealed, error) {
	if !actor.IsAgent() {
		return secret.Revealed{}, fault.New(fault.Forbidden, "a secret's value is given only to the key of an agent that uses it")
	}
	agent, err := a.Org.GetAgent(ctx, actor, actor.AgentID)
	if err != nil {
		return secret.Revealed{}, err
	}
	for _, value := range agent.Env {
		if value.Secret == key {
			return a.Secrets.Reveal(ctx, actor, key)
		}
	}
	return secret.Revealed{}, control.NotFound("secret")
}
