package org

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// SessionLife is how long a browser stays signed in.
const SessionLife = 30 * 24 * time.Hour

const (
	ownLinkTTL    = 15 * time.Minute
	invitationTTL = 7 * 24 * time.Hour
)

// SignInLinkDraft is a request for a sign-in link. It names the user whom the link will sign in.
type SignInLinkDraft struct {
	UserID string `json:"userId,omitempty" doc:"By default the caller. An owner may invite another user"`
}

// SignInLink is a single-use link that signs a browser in to the console.
type SignInLink struct {
	URL       string    `json:"url,omitempty" doc:"Shown once, when it is made"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// ForReceipt removes the URL, which contains a token, so that a receipt does not store it.
func (l SignInLink) ForReceipt() any { return SignInLink{ExpiresAt: l.ExpiresAt} }

// CreateSignInLink makes a sign-in link to the page at pageURL. The token is in the URL's fragment, so it does not reach
// server logs or link previews.
func (s *Service) CreateSignInLink(ctx context.Context, actor control.Actor, pageURL string, in SignInLinkDraft) (SignInLink, error) {
	row, life := db.Token{Kind: tokenLink, Name: "Sign-in link", ForOperator: actor.Operator && in.UserID == ""}, ownLinkTTL
	if !row.ForOperator {
		user, _, err := findUser(actor, cmp.Or(in.UserID, actor.UserID))(ctx, s.Store.Queries)
		if err != nil {
			return SignInLink{}, err
		}
		row.CompanyID, row.UserID = &user.CompanyID, &user.ID
		if user.ID != actor.UserID {
			life = invitationTTL
			if !actor.IsOwnerOrOperator() {
				return SignInLink{}, fault.New(fault.Forbidden, "only an owner may invite another user")
			}
		}
	}
	return control.Write(ctx, s.Store, actor, ptr.Value(row.CompanyID), func(ctx context.Context, tx *store.Tx) (SignInLink, error) {
		text, err := issueExpiring(ctx, tx, actor, row, life)
		return SignInLink{URL: pageURL + "#" + text, ExpiresAt: store.Time(tx.Now).Add(life)}, err
	})
}

// issueExpiring stores a new token that expires after life, and returns its text. It also deletes expired tokens.
func issueExpiring(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Token, life time.Duration) (string, error) {
	text := NewToken(row.Kind)
	row.ID, row.Hash, row.CreatedAt, row.ExpiresAt = store.NewID(), HashToken(text), tx.Now, tx.Now+life.Milliseconds()
	if err := tx.DeleteExpiredTokens(ctx, tx.Now); err != nil {
		return "", err
	}
	if err := tx.SaveToken(ctx, db.SaveTokenParams(row)); err != nil {
		return "", err
	}
	if row.CompanyID == nil {
		return text, nil
	}
	return text, recordToken(ctx, tx, actor, row, "created")
}

var errBadLink = fault.New(fault.Unauthorized, "this link has been used or has expired; run `belay open`, or ask an owner for a new one")

// LinkHolder returns whom a sign-in link's token would sign in, without using it up.
func (s *Service) LinkHolder(ctx context.Context, link string) (control.Actor, error) {
	if !strings.HasPrefix(link, tokenPrefix(tokenLink)) {
		return control.Actor{}, errBadLink
	}
	return control.HolderOf(ctx, s.Store.Queries, HashToken(link))
}

// SignIn consumes a sign-in link's token, and returns a new session token.
func (s *Service) SignIn(ctx context.Context, link string) (session string, err error) {
	actor, err := control.HolderOf(ctx, s.Store.Queries, HashToken(link))
	if fault.Is(err, fault.Internal) {
		return "", err
	} else if err != nil {
		return "", errBadLink
	}
	err = s.Store.Write(ctx, actor.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		row, err := tx.TakeToken(ctx, HashToken(link), tokenLink)
		if store.IsNoRows(err) {
			return errBadLink
		} else if err != nil {
			return err
		}
		row.Kind, row.Name = tokenSession, "Browser session"
		session, err = issueExpiring(ctx, tx, actor, row, SessionLife)
		return err
	})
	return session, err
}

// SignedIn returns the actor that a console session token authenticates.
func (s *Service) SignedIn(ctx context.Context, session string) (control.Actor, error) {
	if !strings.HasPrefix(session, tokenPrefix(tokenSession)) {
		return control.Actor{}, control.ErrBadToken
	}
	return control.HolderOf(ctx, s.Store.Queries, HashToken(session))
}

// SignOut ends a session.
func (s *Service) SignOut(ctx context.Context, actor control.Actor, session string) error {
	return s.Store.Write(ctx, actor.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		row, err := tx.TakeToken(ctx, HashToken(session), tokenSession)
		if store.IsNoRows(err) || err == nil && row.CompanyID == nil {
			return nil
		} else if err != nil {
			return err
		}
		return recordToken(ctx, tx, actor, row, "deleted")
	})
}
