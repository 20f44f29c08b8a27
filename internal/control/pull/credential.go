package pull

import (
	"cmp"
	"context"
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// ForgeAccount says that someone has given a credential for a forge. The credential is never shown.
type ForgeAccount struct {
	ForgeID   string    `json:"forgeId"`
	OwnerID   *string   `json:"ownerId" doc:"A user or an agent; null for the forge's own credential"`
	Login     string    `json:"login"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// ForgeOwner selects whose credential a request is about.
type ForgeOwner struct {
	OwnerID string `json:"ownerId,omitempty" query:"ownerId" doc:"The agent, under per_agent. Under per_user it is the caller, though an owner may remove another's"`
	Shared  bool   `json:"shared,omitempty" query:"shared" doc:"Under per_user, the forge's own, which watches for labels and mentions and never pushes"`
}

// ForgeLogin is a credential to store.
type ForgeLogin struct {
	ForgeOwner
	forge.Credential
}

// resolve returns the id of the credential's owner, or "" for the forge's own. Nobody may set another person's.
func (o ForgeOwner) resolve(ctx context.Context, q *db.Queries, actor control.Actor, row db.Forge) (string, error) {
	id, personal := control.CleanID(o.OwnerID), row.CredentialPolicy == connection.PerUser && !o.Shared
	switch {
	case personal && cmp.Or(id, actor.UserID) == actor.UserID:
		return actor.UserID, nil
	case personal:
		return "", fault.New(fault.Forbidden, "each person gives their own credential")
	case !actor.IsOwnerOrOperator():
		return "", fault.New(fault.Forbidden, "this forge's credentials are for owners to set")
	case id == "":
		return "", nil
	case row.CredentialPolicy != connection.PerAgent:
		return "", fault.New(fault.Invalid, "ownerId: an agent has a credential of its own only under per_agent")
	}
	agent, err := q.GetAgent(ctx, id)
	return id, control.CheckReference("ownerId", "agent", agent.CompanyID == row.CompanyID, err)
}

// SetCredential stores a credential, once the forge has accepted it.
func (s *Service) SetCredential(ctx context.Context, actor control.Actor, id string, in ForgeLogin) (none ForgeAccount, err error) {
	tried, _, err := findForge(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return none, err
	}
	owner, err := in.resolve(ctx, s.Store.Queries, actor, tried)
	if err != nil {
		return none, err
	}
	login, err := tryCredential(ctx, tried, &in.Credential)
	if err != nil {
		return none, err
	}
	return control.Change(ctx, s.Store, actor, findForge(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Forge) (ForgeAccount, error) {
			if row.URL != tried.URL {
				return none, fault.New(fault.Conflict, "the forge's url has just changed; give the credential again")
			}
			account := ForgeAccount{ForgeID: row.ID, OwnerID: ptr.NonZero(owner), Login: login, UpdatedAt: store.Time(tx.Now)}
			return account, s.saveCredential(ctx, tx, actor, row, owner, login, in.Credential)
		})
}

// tryCredential trims a credential as it was pasted, and returns the login that it belongs to.
func tryCredential(ctx context.Context, row db.Forge, c *forge.Credential) (string, error) {
	c.Token, c.AppID = strings.TrimSpace(c.Token), strings.TrimSpace(c.AppID)
	switch isApp := c.AppID+c.PrivateKey != ""; {
	case isApp == (c.Token != ""), isApp && (c.AppID == "" || c.PrivateKey == ""):
		return "", fault.New(fault.Invalid, "give either token, or appId with privateKey")
	case isApp && forge.Kind(row.Kind) != forge.GitHub:
		return "", fault.New(fault.Invalid, "appId: only GitHub has Apps; give a token")
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsGraphic(r) || r == ' ' }):
		return "", fault.New(fault.Invalid, "token must be one word; paste only the token")
	}
	client, err := newClient(row, *c)
	if err != nil {
		return "", fault.New(fault.Invalid, "%w", err)
	}
	self, err := client.Self(ctx)
	switch {
	case forge.Is(err, forge.Unauthorized), forge.Is(err, forge.Forbidden):
		return "", fault.New(fault.Invalid, "%s does not accept the credential: %w", row.URL, err)
	case err != nil:
		return "", fault.New(fault.Invalid, "%s does not answer as a forge of the kind %s: %w; check the url and the kind", row.URL, row.Kind,
			err)
	}
	return self.Login, nil
}

func (s *Service) saveCredential(
	ctx context.Context, tx *store.Tx, actor control.Actor, row db.Forge, owner, login string, c forge.Credential,
) error {
	subject := credentialSubject(row.ID, owner)
	err := tx.SaveForgeCredential(ctx, db.SaveForgeCredentialParams{
		ForgeID: row.ID, Owner: owner, Login: login, Sealed: s.Secrets.Seal(subject, jsonx.Encode(c)), UpdatedAt: tx.Now,
	})
	if err == nil {
		err = notice.Clear(ctx, tx, subject, notice.Forge)
	}
	if err == nil {
		err = retryAll(ctx, tx, row.CompanyID)
	}
	if err != nil {
		return err
	}
	return audit.Record(ctx, tx, actor, forgeSubject(row), "credential_set", ForgeOwner{OwnerID: owner})
}

// credentialSubject names a credential, for its seal and its notice.
func credentialSubject(forgeID, owner string) string { return forgeID + "/" + owner }

// ListCredentials lists who has a credential. A company's owner sees all, and anyone else only their own.
func (s *Service) ListCredentials(ctx context.Context, actor control.Actor, id string) ([]ForgeAccount, error) {
	row, _, err := findForge(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return nil, err
	}
	stored, err := s.Store.ListForgeCredentials(ctx, row.ID)
	shown := []ForgeAccount{}
	for _, c := range stored {
		if actor.IsOwnerOrOperator() || c.Owner == actor.UserID {
			shown = append(shown, ForgeAccount{row.ID, ptr.NonZero(c.Owner), c.Login, store.Time(c.UpdatedAt)})
		}
	}
	return shown, err
}

// DeleteCredential deletes a credential. What needs it then waits, with a notice.
func (s *Service) DeleteCredential(ctx context.Context, actor control.Actor, id string, named ForgeOwner) (ForgeAccount, error) {
	return control.Change(ctx, s.Store, actor, findForge(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Forge) (none ForgeAccount, err error) {
			owner := control.CleanID(named.OwnerID)
			if owner == "" || !actor.IsOwnerOrOperator() {
				if owner, err = named.resolve(ctx, tx.Queries, actor, row); err != nil {
					return none, err
				}
			}
			stored, err := tx.GetForgeCredential(ctx, row.ID, owner)
			if err != nil {
				return none, control.Found("credential", err)
			}
			if err := tx.DeleteForgeCredential(ctx, row.ID, owner); err != nil {
				return none, err
			}
			gone := ForgeAccount{row.ID, ptr.NonZero(owner), stored.Login, store.Time(tx.Now)}
			return gone, audit.Record(ctx, tx, actor, forgeSubject(row), "credential_deleted", ForgeOwner{OwnerID: owner})
		})
}
