package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/connector"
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
	store := func(name, value string) (key string, _ error) {
		stored, err := s.storeUnderFreeKey(ctx, r.secretKey(name), value)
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
	fields := r.fields()
	if fields.OAuth != nil && r.plan.OAuth.ClientSecret != "" {
		if fields.OAuth.ClientSecret, err = store("clientSecret", r.plan.OAuth.ClientSecret); err != nil {
			return err
		}
	}
	created, err := s.connectImported(ctx, r, fields, values)
	r.Outcome = importDone
	if created.OAuth != nil && created.Health != enum.HealthHealthy {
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
	if r.plan.URL != "" {
		fields.URL, fields.Headers = &r.plan.URL, &values
		return s.addConnection(ctx, connection.Draft{Name: r.Name, Transport: connector.MCPRemote, Fields: fields})
	}
	request := connectorRequest{settings: values, fields: fields}
	request.Name, request.Source, request.Bin, request.With, request.Args, request.Allow = r.Name, r.Source, r.Bin, r.With, r.Args, r.Allow
	added, err := s.addConnector(ctx, request)
	if err != nil {
		return connection.Connection{}, err
	}
	r.Source = added.Source
	return added.Connections[0], nil
}

func (s *session) storeUnderFreeKey(ctx context.Context, key, value string) (secret.Secret, error) {
	draft := secret.Draft{Key: key, Patch: secret.Patch{Value: value}}
	for suffix := 2; ; suffix++ {
		if stored, err := sendIn(ctx, s, route.CreateSecret, draft); !fault.Is(err, fault.Conflict) {
			return stored, err
		}
		draft.Key = fmt.Sprint(key, "_", suffix)
	}
}
