package connection

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/connector/oauth"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// ownCredential holds the values or the OAuth token with which one owner (a user, an agent, or "" if shared) authenticates to a
// connection. It is stored encrypted.
type ownCredential struct {
	Values map[string]string `json:"values,omitempty"`
	OAuth  *oauth.Token      `json:"oauth,omitempty"`
	// since is when the credential was stored. Refreshing a token does not change it.
	since int64
}

// Credential says that an owner has a credential for a connection. Its values are never shown.
type Credential struct {
	ConnectionID string    `json:"connectionId"`
	OwnerID      *string   `json:"ownerId" doc:"A user or an agent; null for a shared credential"`
	UpdatedAt    time.Time `json:"updatedAt"`
}

// Owner selects the user or agent whose credential a request is about.
type Owner struct {
	OwnerID string `json:"ownerId,omitempty" query:"ownerId" doc:"The agent, under per_agent. Under per_user it is the caller, though an owner may remove another's"`
}

// CredentialDraft is a credential to store.
type CredentialDraft struct {
	Owner
	Values map[string]string `json:"values" doc:"A value for some of the connection's credentialFields"`
}

// ownerOf returns the id of the user or agent whose credential a request refers to, or "" for the shared credential. It
// checks that the actor may set that credential: nobody may set another person's.
func ownerOf(ctx context.Context, q *db.Queries, actor control.Actor, row db.Connection, config Config, named Owner) (string, error) {
	id := control.CleanID(named.OwnerID)
	switch {
	case config.CredentialPolicy == PerUser && cmp.Or(id, actor.UserID) == actor.UserID:
		return actor.UserID, nil
	case config.CredentialPolicy == PerUser:
		return "", fault.New(fault.Forbidden, "each person gives their own credential")
	case !actor.IsOwnerOrOperator():
		return "", fault.New(fault.Forbidden, "this connection's credentials are for owners to set")
	case (config.CredentialPolicy == PerAgent) == (id == ""):
		return "", fault.New(fault.Invalid, "ownerId: name the agent under per_agent, and nobody under shared")
	case id == "":
		return "", nil
	}
	agent, err := q.GetAgent(ctx, id)
	return id, control.CheckReference("ownerId", "agent", agent.CompanyID == row.CompanyID, err)
}

// SetCredential stores a credential, and checks the connection with it.
func (s *Service) SetCredential(ctx context.Context, actor control.Actor, id string, in CredentialDraft) (Credential, error) {
	var connection db.Connection
	var unchanged bool
	stored, err := control.Change(ctx, s.Store, actor, findConnection(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Connection) (Credential, error) {
			config, err := s.configOf(row.ID, row.Config)
			if err != nil {
				return Credential{}, err
			}
			owner, err := ownerOf(ctx, tx.Queries, actor, row, config, in.Owner)
			if err != nil {
				return Credential{}, err
			}
			// A setting becomes an environment variable of a process on the server, so only the names that the operator has
			// listed may be set.
			for name, value := range in.Values {
				if !slices.Contains(config.CredentialFields, name) || strings.TrimSpace(value) == "" {
					return Credential{}, fault.New(fault.Invalid, "values: give a text for any of %s, which are the connection's credentialFields",
						jsonx.Encode(config.CredentialFields))
				}
			}
			if len(in.Values) == 0 {
				return Credential{}, fault.New(fault.Invalid, "values is empty; give one for any of %s", jsonx.Encode(config.CredentialFields))
			}
			connection = row
			held, since, err := s.heldValues(ctx, tx.Queries, row.ID, owner)
			if err != nil {
				return Credential{}, err
			}
			// A credential's time names its state folder, so the same values keep their time.
			if unchanged = maps.Equal(held, in.Values); unchanged {
				return Credential{row.ID, ptr.NonZero(owner), since}, recordConnection(ctx, tx, actor, row, "credential_set", Owner{owner})
			}
			return s.saveCredential(ctx, tx, actor, row, owner, ownCredential{Values: in.Values})
		})
	if err != nil {
		return stored, err
	}
	if !unchanged {
		s.signOut(connection, ptr.Value(stored.OwnerID))
	}
	s.checkWith(ctx, connection, ptr.Value(stored.OwnerID))
	return stored, nil
}

// heldValues returns the values of an owner's credential, if there is one that can be decrypted, and when it was stored.
func (s *Service) heldValues(ctx context.Context, q *db.Queries, connectionID, owner string) (map[string]string, time.Time, error) {
	row, err := q.GetCredential(ctx, connectionID, owner)
	if err != nil && !store.IsNoRows(err) {
		return nil, time.Time{}, err
	}
	text, opened := s.Secrets.Open(connectionID+"/"+owner, row.Sealed)
	if !opened {
		return nil, time.Time{}, nil
	}
	held, err := jsonx.Decode[ownCredential](text)
	return held.Values, store.Time(row.UpdatedAt), err
}

func (s *Service) saveCredential(
	ctx context.Context, tx *store.Tx, actor control.Actor, row db.Connection, owner string, c ownCredential,
) (Credential, error) {
	if err := tx.SaveCredential(ctx,
		db.SaveCredentialParams{ConnectionID: row.ID, Owner: owner, Sealed: s.seal(row.ID, owner, c), UpdatedAt: tx.Now}); err != nil {
		return Credential{}, err
	}
	return Credential{row.ID, ptr.NonZero(owner), store.Time(tx.Now)}, recordConnection(ctx, tx, actor, row, "credential_set", Owner{owner})
}

// signOut closes the session of an owner's previous credential, and deletes the connector's state for it. Shared state
// belongs to the connection and is kept.
func (s *Service) signOut(row db.Connection, owner string) {
	s.Transports.Drop(row.ID, owner)
	if owner != "" {
		s.forgetState(row.ConnectorID, row.ID, owner)
	}
}

// HoldsState reports whether a connector's state folder still belongs to a current credential. An empty owner means the
// shared state. The state of an unknown connector is kept, in case the server was started on the wrong database.
func (s *Service) HoldsState(ctx context.Context, connectorID, connectionID, owner string, since int64) (bool, error) {
	if _, err := s.Store.GetConnector(ctx, connectorID); store.IsNoRows(err) {
		return true, nil
	} else if err != nil {
		return true, err
	}
	row, err := s.Store.GetConnection(ctx, connectionID)
	if err == nil && owner == "" {
		config, err := s.configOf(row.ID, row.Config)
		return config.CredentialPolicy == Shared, err
	}
	var given db.GetCredentialRow
	if err == nil {
		given, err = s.Store.GetCredential(ctx, connectionID, owner)
	}
	if store.IsNoRows(err) {
		return false, nil
	}
	return given.UpdatedAt == since, err
}

// checkWith checks a connection with an owner's new credential.
func (s *Service) checkWith(ctx context.Context, row db.Connection, owner string) {
	if outcome := s.probe(ctx, row, owner, false); outcome != nil && ctx.Err() == nil {
		if err := s.saveProbe(ctx, row, *outcome); err != nil {
			s.Log.Warn("could not note a connection's health", "connection", row.ID, "error", err)
		}
	}
}

// ListCredentials lists who has a credential. A company's owner sees all, and anyone else only their own.
func (s *Service) ListCredentials(ctx context.Context, actor control.Actor, id string) ([]Credential, error) {
	row, _, err := findConnection(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return nil, err
	}
	credentials, err := s.Store.ListCredentials(ctx, row.ID)
	shown := []Credential{}
	for _, c := range credentials {
		if actor.IsOwnerOrOperator() || c.Owner == actor.UserID {
			shown = append(shown, Credential{row.ID, ptr.NonZero(c.Owner), store.Time(c.UpdatedAt)})
		}
	}
	return shown, err
}

// DeleteCredential deletes a credential. The next call that needs it is refused.
func (s *Service) DeleteCredential(ctx context.Context, actor control.Actor, id string, named Owner) (Credential, error) {
	var connection db.Connection
	gone, err := control.Change(ctx, s.Store, actor, findConnection(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Connection) (Credential, error) {
			config, err := s.configOf(row.ID, row.Config)
			owner := control.CleanID(named.OwnerID)
			if err == nil && (owner == "" || !actor.IsOwnerOrOperator()) {
				owner, err = ownerOf(ctx, tx.Queries, actor, row, config, named)
			}
			if err == nil {
				connection, err = row, tx.DeleteCredential(ctx, row.ID, owner)
			}
			if err != nil {
				return Credential{}, err
			}
			return Credential{
				row.ID, ptr.NonZero(owner), store.Time(tx.Now),
			}, recordConnection(ctx, tx, actor, row, "credential_deleted", Owner{owner})
		})
	if err == nil {
		s.signOut(connection, ptr.Value(gone.OwnerID))
	}
	return gone, err
}

func (s *Service) seal(connectionID, owner string, c ownCredential) []byte {
	return s.Secrets.Seal(connectionID+"/"+owner, jsonx.Encode(c))
}

// storedCredential reads and decrypts the session's credential. There may be none, if the connection's own settings are enough.
func (sess *Session) storedCredential(ctx context.Context) (c ownCredential, sealed []byte, err error) {
	needed := sess.config.CredentialPolicy != Shared || sess.config.OAuth != nil
	if !needed && len(sess.config.CredentialFields) == 0 {
		return c, nil, nil
	}
	row, err := sess.service.Store.GetCredential(ctx, sess.row.ID, sess.owner)
	if err != nil && !store.IsNoRows(err) {
		return c, nil, err
	}
	if text, opened := sess.service.Secrets.Open(sess.row.ID+"/"+sess.owner, row.Sealed); opened && !sess.withoutCredential {
		c, err = jsonx.Decode[ownCredential](text)
		c.since = row.UpdatedAt
		return c, row.Sealed, err
	}
	if !needed {
		return c, nil, nil
	}
	who := map[string]string{Shared: "nobody has given one", PerUser: "the responsible person has given none", PerAgent: "this agent has none"}
	return c, nil, fault.New(fault.CredentialMissing, "the connection %s needs a credential, and %s; `belay connection login` gives one",
		sess.row.Name, who[sess.config.CredentialPolicy])
}

// credential returns the stored credential. It first refreshes the OAuth access token if the token has expired or equals
// rejected, a token that the service has just refused.
func (sess *Session) credential(ctx context.Context, rejected string) (ownCredential, error) {
	stale := func(c ownCredential) bool {
		return c.OAuth != nil && (c.OAuth.Expired() || c.OAuth.AccessToken == rejected)
	}
	if c, _, err := sess.storedCredential(ctx); err != nil || !stale(c) {
		return c, err
	}
	// A refresh token works once, so concurrent calls share one refresh, and a cancelled caller does not interrupt it.
	renewed, err, _ := sess.service.renewals.Do(sess.row.ID+"/"+sess.owner, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkLimit)
		defer cancel()
		var c ownCredential
		err := sess.service.Store.Exclusively(ctx, "renew "+sess.row.ID+"/"+sess.owner, func() (err error) {
			c, err = sess.renew(ctx, stale)
			return err
		})
		return c, err
	})
	return renewed.(ownCredential), err
}

func (sess *Session) renew(ctx context.Context, stale func(ownCredential) bool) (ownCredential, error) {
	c, sealed, err := sess.storedCredential(ctx)
	if err != nil || !stale(c) {
		return c, err
	}
	token, err := oauth.Refresh(ctx, *c.OAuth)
	if err != nil {
		return c, err
	}
	c.OAuth = &token
	return c, sess.service.Store.Write(ctx, sess.row.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		return tx.RenewCredential(ctx, db.RenewCredentialParams{
			ConnectionID: sess.row.ID, Owner: sess.owner, Sealed: sealed, Renewed: sess.service.seal(sess.row.ID, sess.owner, c),
		})
	})
}
