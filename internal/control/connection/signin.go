package connection

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/url"
	"time"

	"github.com/belay/belay/internal/connector/oauth"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

const signInTime = 10 * time.Minute

// SignIn is an OAuth sign-in that waits for a person's browser.
type SignIn struct {
	AuthorizationURL string    `json:"authorizationUrl" doc:"The page to open. Shown once"`
	ExpiresAt        time.Time `json:"expiresAt"`
}

// ForReceipt removes the URL, so that a receipt does not store its OAuth state parameter.
func (s SignIn) ForReceipt() any {
	s.AuthorizationURL = ""
	return s
}

type pendingSignIn struct {
	Pending    oauth.Pending `json:"pending"`
	Owner      string        `json:"owner"`
	UserID     string        `json:"userId"`
	Generation int64         `json:"generation"`
}

// BeginSignIn discovers the service's authorization server, and returns the page on which a person consents.
func (s *Service) BeginSignIn(ctx context.Context, actor control.Actor, id string, in *Owner) (SignIn, error) {
	row, _, err := findConnection(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return SignIn{}, err
	}
	config, err := s.configOf(row.ID, row.Config)
	if err != nil {
		return SignIn{}, err
	}
	waiting := pendingSignIn{UserID: actor.UserID, Generation: row.Generation}
	if waiting.Owner, err = ownerOf(ctx, s.Store.Queries, actor, row, config, *cmp.Or(in, &Owner{})); err != nil {
		return SignIn{}, err
	}
	if config.OAuth == nil {
		return SignIn{}, fault.New(fault.Conflict, "the connection %s does not use OAuth; set its oauth, or give a credential's values", row.Name)
	}
	client := oauth.Client{
		ID: config.OAuth.ClientID, Scopes: config.OAuth.Scopes, AuthorizationURL: config.OAuth.AuthorizationURL, TokenURL: config.OAuth.TokenURL,
	}
	if config.OAuth.ClientSecret != "" {
		if client.Secret, err = s.Secrets.Value(ctx, row.CompanyID, config.OAuth.ClientSecret); err != nil {
			return SignIn{}, err
		}
	}
	state, page := rand.Text(), ""
	if page, waiting.Pending, err = oauth.Begin(ctx, config.URL, s.CallbackURL, state, client); err != nil {
		return SignIn{}, err
	}
	return control.Change(ctx, s.Store, actor, findConnection(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Connection) (SignIn, error) {
			hash, expires := manifest.Digest([]byte(state)), tx.Now+signInTime.Milliseconds()
			if err := tx.DeleteExpiredSignIns(ctx, row.ID, tx.Now); err != nil {
				return SignIn{}, err
			}
			return SignIn{page, store.Time(expires)}, tx.InsertSignIn(ctx, db.InsertSignInParams{
				StateHash: hash, ConnectionID: row.ID, Sealed: s.Secrets.Seal(hash, jsonx.Encode(waiting)), ExpiresAt: expires,
			})
		})
}

var errNoSignIn = fault.New(fault.Invalid,
	"this sign-in is unknown, used or over ten minutes old; start again with `belay connection login`")

// FinishSignIn handles the OAuth callback. Each state parameter can be used only once.
func (s *Service) FinishSignIn(ctx context.Context, query url.Values) error {
	var taken db.ConnectionSignIn
	err := s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) (err error) {
		taken, err = tx.TakeSignIn(ctx, manifest.Digest([]byte(query.Get("state"))))
		return err
	})
	if err != nil && !store.IsNoRows(err) {
		return err
	}
	text, opened := s.Secrets.Open(taken.StateHash, taken.Sealed)
	waiting, err := jsonx.Decode[pendingSignIn](text)
	if !opened || err != nil || taken.ExpiresAt < store.Now() {
		return errNoSignIn
	}
	token, err := oauth.Finish(ctx, waiting.Pending, query)
	if err != nil {
		return err
	}
	row, err := control.Change(ctx, s.Store, control.System, findConnection(control.System, taken.ConnectionID),
		func(ctx context.Context, tx *store.Tx, row db.Connection) (db.Connection, error) {
			if row.Generation != waiting.Generation {
				return row, fault.New(fault.Conflict, "the connection was changed during the sign-in; start again")
			}
			_, err := s.saveCredential(ctx, tx, control.Actor{
				Type: control.ActorUser, UserID: waiting.UserID,
			}, row, waiting.Owner, ownCredential{OAuth: &token})
			return row, err
		})
	if err == nil {
		s.signOut(row, waiting.Owner)
		s.checkWith(ctx, row, waiting.Owner)
	}
	return err
}
