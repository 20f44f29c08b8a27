package connection

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/connector/oauth"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/credential"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Prepared is a validated change to a connection that is not stored yet. Call Probe, then Commit inside a transaction, then
// Finish. The change and the result of its health check are then committed together.
type Prepared struct {
	service  *Service
	actor    control.Actor
	before   db.Connection
	patch    Patch
	document string
	planned  patchedConnection
	isNew    bool
	staged   Programs
	// awaited are the keys of the secrets that need not exist yet.
	awaited []string

	probed  bool
	outcome *probeResult
}

// PrepareNew validates a new connection. staged, if not nil, provides a connector that the same transaction installs.
func (s *Service) PrepareNew(ctx context.Context, actor control.Actor, companyID string, in Draft, staged Programs) (*Prepared, error) {
	if err := actor.RequireOperator("add a connection"); err != nil {
		return nil, err
	}
	row := db.Connection{
		ID: store.NewID(), CompanyID: companyID,
		ConnectorID: ptr.NonZero(control.CleanID(in.ConnectorID)), Health: enum.HealthUnknown, Warnings: "[]",
	}
	config := DefaultConfig(in.Transport)
	if config.remote() == (row.ConnectorID != nil) {
		return nil, fault.New(fault.Invalid, "connectorId: local_stdio and cli need one, and the other transports take none")
	}
	if row.ConnectorID != nil {
		if _, _, err := cmp.Or[Programs](staged, s.Programs).Program(ctx, companyID, *row.ConnectorID); err != nil {
			return nil, err
		}
	}
	row.Config = jsonx.Encode(config)
	p := &Prepared{service: s, actor: actor, before: row, patch: Patch{Name: &in.Name, Fields: in.Fields}, isNew: true, staged: staged}
	p.awaited = in.AwaitedSecrets
	return p, p.plan(ctx)
}

// PrepareChange validates a patch to a connection.
func (s *Service) PrepareChange(ctx context.Context, actor control.Actor, id string, patch Patch) (*Prepared, error) {
	row, _, err := findConnection(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return nil, err
	}
	p := &Prepared{service: s, actor: actor, before: row, patch: patch}
	return p, p.plan(ctx)
}

func (p *Prepared) plan(ctx context.Context) (err error) {
	if ptr.Value(p.patch.OpenAPI) != "" && p.actor.Operator {
		if p.document, err = p.service.Content.AddBytes(ctx, []byte(*p.patch.OpenAPI)); err != nil {
			return err
		}
	}
	if p.planned, err = applyPatch(p.actor, p.before, p.patch, p.document); err != nil {
		return err
	}
	before, err := jsonx.Decode[Config](p.before.Config)
	if err != nil {
		return err
	}
	accepted := slices.Concat(before.SecretKeys(), p.awaited)
	return secret.Require(ctx, p.service.Store.Queries, p.before.CompanyID, p.planned.config.SecretKeys(), accepted)
}

// Probe checks the connection's health with the new settings, if it is new or its address or credentials change.
func (p *Prepared) Probe(ctx context.Context) {
	if row := p.planned.Connection; p.isNew || row.Generation != p.before.Generation {
		session := &Session{
			service: p.service, row: row, owner: p.service.probeOwner(ctx, row, p.actor),
			withoutCredential: p.planned.credentialsInvalid, staged: p.staged,
		}
		p.probed, p.outcome = true, session.probe(ctx)
	}
}

// wantsOAuth reports whether a probed MCP server, for which no way to sign in was given, has asked for one and offers OAuth.
func (p *Prepared) wantsOAuth(ctx context.Context) bool {
	c := p.planned.config
	return c.Transport == connector.MCPRemote && c.OAuth == nil && p.patch.CredentialFields == nil &&
		c.CredentialPolicy == Shared && len(c.SecretKeys()) == 0 && !hasAuthorization(c.Headers) &&
		p.outcome != nil && fault.Is(p.outcome.failure, fault.CredentialRejected) && oauth.Offered(ctx, c.URL)
}

func hasAuthorization(headers map[string]org.EnvValue) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(headers)), credential.IsName)
}

// Commit stores the change inside the caller's transaction.
func (p *Prepared) Commit(ctx context.Context, tx *store.Tx) (_ Connection, err error) {
	verb, current := "created", p.before
	current.CreatedAt = tx.Now
	if !p.isNew {
		if current, _, err = findConnection(p.actor, p.before.ID)(ctx, tx.Queries); err != nil {
			return Connection{}, err
		}
		verb = "updated"
	}
	if current.Config != p.before.Config {
		return Connection{}, fault.New(fault.Conflict, "someone else changed the connection meanwhile; look at it, and try again")
	}
	next, err := applyPatch(p.actor, current, p.patch, p.document)
	if err == nil {
		err = p.service.store(ctx, tx, &next, p.outcome)
	}
	if err != nil {
		return Connection{}, err
	}
	shown, err := viewWithTools(ctx, tx.Queries, p.actor, next.Connection)
	if err != nil {
		return shown, err
	}
	shown.InboundSecret = next.inboundKey
	return shown, recordConnection(ctx, tx, p.actor, next.Connection, verb, audit.Changed{Fields: audit.SetFieldNames(p.patch)})
}

// Finish cleans up after the transaction. If the transaction committed, Finish closes the sessions that use the old
// settings. Otherwise it closes the sessions that Probe opened.
func (p *Prepared) Finish(ctx context.Context, committed bool) {
	switch s := p.service; {
	case !committed && p.isNew:
		s.forget(p.before.ID, p.before.ConnectorID)
	case p.planned.Generation == p.before.Generation:
	case committed:
		s.retire(ctx, p.planned.Connection)
	case p.probed:
		s.skipGeneration(ctx, p.planned.Connection)
	}
	if committed && p.planned.credentialsInvalid && !p.isNew {
		p.service.forgetState(p.before.ConnectorID, p.before.ID, "") // it may hold the dropped credentials' tokens
	}
}

func (p *Prepared) apply(ctx context.Context) (Connection, error) {
	if !p.probed {
		p.Probe(ctx)
	}
	shown, err := control.Write(ctx, p.service.Store, p.actor, p.before.CompanyID, p.Commit)
	p.Finish(ctx, err == nil)
	return shown, err
}
