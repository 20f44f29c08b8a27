package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/connector/mcpconfig"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

// carryOutImport creates one server's secrets, connector and connection. If a step fails, it removes what it has created.
func (s *session) carryOutImport(ctx context.Context, r *imported) (err error) {
	if _, err := connectionNoun.find(ctx, s, r.Name); !fault.Is(err, fault.NotFound) {
		*r = r.without(importSkipped, "a connection has this name already")
		return err
	}
	var made []secret.Secret
	defer func() {
		for i := 0; i < len(made) && err != nil; i++ {
			_, undone := client.Call(context.WithoutCancel(ctx), s.Client, route.DeleteSecret.At(made[i].ID))
			err = errors.Join(err, undone)
		}
	}()
	taken, err := s.takenSecretKeys(ctx)
	if err != nil {
		return err
	}
	store := func(name, value string) (key string, _ error) {
		draft := secret.Draft{Key: claimKey(taken, r.secretKey(name)), Patch: secret.Patch{Value: value}}
		stored, err := sendIn(ctx, s, route.CreateSecret, draft)
		if err == nil {
			made, r.Secrets[name] = append(made, stored), stored.Key
		}
		return stored.Key, err
	}
	values := map[string]org.EnvValue{}
	for name, text := range r.Plain {
		values[name] = org.EnvValue{Text: text}
	}
	for _, name := range slices.Sorted(maps.Keys(r.plan.Secret)) {
		key, err := store(name, r.plan.Secret[name])
		if err != nil {
			return err
		}
		values[name] = org.EnvValue{Secret: key}
	}
	for _, awaited := range r.plan.Awaited {
		r.Secrets[awaited.Name] = claimKey(taken, r.secretKey(awaited.Name))
		values[awaited.Name] = org.EnvValue{Secret: r.Secrets[awaited.Name]}
	}
	fields := r.fields()
	if fields.OAuth != nil && r.plan.OAuth.ClientSecret != "" {
		if fields.OAuth.ClientSecret, err = store("clientSecret", r.plan.OAuth.ClientSecret); err != nil {
			return err
		}
	}
	created, err := s.connectImported(ctx, r, fields, values)
	r.Outcome = importDone
	if len(r.Awaits) > 0 {
		r.Reason = fmt.Sprintf("add the secrets that it waits for, and run `belay connection refresh %q`", created.Name)
	} else if created.OAuth != nil && created.Health != enum.HealthHealthy {
		r.Reason = fmt.Sprintf("it signs in by OAuth: run `belay connection login %q`", created.Name)
	} else if created.Health != enum.HealthHealthy {
		r.Reason = "it is not healthy yet: " + ptr.Value(created.HealthReason)
	}
	return err
}

// fields returns the connection's settings that hold no secret.
func (r imported) fields() (fields connection.Fields) {
	fields.TimeoutSeconds = ptr.NonZero(r.plan.TimeoutSeconds)
	for _, tool := range r.plan.DeniedTools {
		fields.Rules = new(append(ptr.Value(fields.Rules), connection.Rule{Effect: "deny", Tool: tool}))
	}
	if o := r.plan.OAuth; o != nil {
		fields.OAuth = &connection.OAuth{ClientID: o.ClientID, Scopes: o.Scopes, AuthorizationURL: o.AuthorizationURL, TokenURL: o.TokenURL}
	}
	return fields
}

func (s *session) connectImported(
	ctx context.Context, r *imported, fields connection.Fields, values map[string]org.EnvValue,
) (connection.Connection, error) {
	var awaited []string
	for name := range r.Awaits {
		awaited = append(awaited, r.Secrets[name])
	}
	if r.plan.URL != "" {
		var references []string
		for name, key := range r.Secrets {
			if inPlan := mcpconfig.SecretReference(name); strings.Contains(r.plan.URL, inPlan) {
				references = append(references, inPlan, mcpconfig.SecretReference(key))
				delete(values, name)
			}
		}
		r.Source = strings.NewReplacer(references...).Replace(r.plan.URL)
		fields.URL, fields.Headers = &r.Source, &values
		return s.addConnection(ctx, connection.Draft{Name: r.Name, Transport: connector.MCPRemote, AwaitedSecrets: awaited, Fields: fields})
	}
	request := connectorRequest{settings: values, fields: fields, awaitedSecrets: awaited}
	request.Name, request.Source, request.Bin, request.With, request.Args, request.Allow = r.Name, r.Source, r.Bin, r.With, r.Args, r.Allow
	added, err := s.addConnector(ctx, request)
	if err != nil {
		return connection.Connection{}, err
	}
	r.Source = added.Source
	return added.Connections[0], nil
}

// takenSecretKeys returns the keys of the stored secrets, and of those that connections wait for. An imported server must get neither
// another's secret nor the place of one.
func (s *session) takenSecretKeys(ctx context.Context) (map[string]bool, error) {
	secrets, err := secretNoun.all(ctx, s)
	if err != nil {
		return nil, err
	}
	connections, err := connectionNoun.all(ctx, s)
	taken := map[string]bool{}
	for _, stored := range secrets {
		taken[stored.Key] = true
	}
	for _, c := range connections {
		for _, key := range c.SecretKeys() {
			taken[key] = true
		}
	}
	return taken, err
}

// claimKey returns wanted, with a number if it is taken, and marks that as taken.
func claimKey(taken map[string]bool, wanted string) string {
	key := wanted
	for suffix := 2; taken[key]; suffix++ {
		key = fmt.Sprint(wanted, "_", suffix)
	}
	taken[key] = true
	return key
}
