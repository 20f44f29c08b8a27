package org

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// The kinds of token. A token's text starts with belay_KIND_, so that scanners can find one that leaks.
const (
	TokenOperator = "operator"
	TokenUser     = "user"
	TokenAgent    = "agent"
	TokenRun      = "run"
	TokenRunner   = "runner"
	// These two are only for signing in to the console, and are rejected as bearer tokens.
	tokenLink    = "link"
	tokenSession = "session"
)

// NewToken makes a token's text. Only its HashToken is ever stored.
func NewToken(kind string) string { return tokenPrefix(kind) + strings.ToLower(rand.Text()) }

// HashToken is the stored form of a token. Tokens are random, so a plain hash is enough.
func HashToken(token string) string { return manifest.Digest([]byte(token)) }

func tokenPrefix(kind string) string { return "belay_" + kind + "_" }

// SetOperatorToken registers token as the operator's token for the Belay home directory homeID, replacing that home's
// earlier token.
func (s *Service) SetOperatorToken(ctx context.Context, homeID, token string) error {
	if _, err := s.Store.GetTokenHolder(ctx, HashToken(token)); !store.IsNoRows(err) {
		return err
	}
	return s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) error {
		if err := tx.DeleteOperatorTokens(ctx, homeID); err != nil {
			return err
		}
		return tx.SaveToken(ctx, db.SaveTokenParams{
			ID: store.NewID(), Hash: HashToken(token), Kind: TokenOperator, Name: homeID, ForOperator: true, CreatedAt: tx.Now,
		})
	})
}

// Authenticate returns the actor that a bearer token authenticates.
func (s *Service) Authenticate(ctx context.Context, token string) (control.Actor, error) {
	if strings.HasPrefix(token, tokenPrefix(tokenLink)) || strings.HasPrefix(token, tokenPrefix(tokenSession)) {
		return control.Actor{}, control.ErrBadToken
	}
	hash := HashToken(token)
	if !strings.HasPrefix(token, tokenPrefix(TokenRun)) {
		return s.holderOf(ctx, hash)
	}
	runID, err := s.Store.GetRunIDByToken(ctx, &hash)
	if store.IsNoRows(err) {
		return control.Actor{}, control.ErrBadToken
	}
	if err != nil {
		return control.Actor{}, err
	}
	binding, err := control.Bind(ctx, s.Store.Queries, runID)
	if err != nil {
		return control.Actor{}, err
	}
	return binding.Actor(), nil
}

// holderOf returns the actor of a stored token, with its reach if the token is an agent's key.
func (s *Service) holderOf(ctx context.Context, hash string) (control.Actor, error) {
	actor, err := control.HolderOf(ctx, s.Store.Queries, hash)
	if err != nil || !actor.IsAgent() {
		return actor, err
	}
	reach, err := reachOfKey(ctx, s.Store.Queries, actor)
	return actor.WithReach(reach), err
}
