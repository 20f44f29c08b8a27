package org

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Token is a user's token or an agent's key.
type Token struct {
	ID        string     `json:"id"`
	CompanyID string     `json:"companyId"`
	Name      string     `json:"name"`
	UserID    *string    `json:"userId"`
	AgentID   *string    `json:"agentId"`
	CreatedAt time.Time  `json:"createdAt"`
	ExpiresAt *time.Time `json:"expiresAt,omitempty" doc:"Of a sign-in link or a browser's session"`
	Token     string     `json:"token,omitempty" doc:"Shown once, when it is made"`
}

// ForReceipt removes the token's text, so that it is neither stored in the receipt nor returned to a repeated request.
func (t Token) ForReceipt() any {
	t.Token = ""
	return t
}

// TokenLabel says what a token is for.
type TokenLabel struct {
	Name string `json:"name,omitempty" maxLength:"200" doc:"What it is for"`
}

// TokenDraft is a user's token to make.
type TokenDraft struct {
	TokenLabel
	UserID string `json:"userId,omitempty" doc:"Whose it is; by default the caller's. Only an owner may name another user"`
}

// CreateToken makes a token that acts as a user in their company.
func (s *Service) CreateToken(ctx context.Context, actor control.Actor, companyID string, in TokenDraft) (Token, error) {
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Token, error) {
		if in.UserID == "" && actor.Operator {
			return Token{}, fault.New(fault.Invalid, "userId is needed, since the operator is no company's user")
		}
		user, err := tx.GetUser(ctx, control.CleanID(cmp.Or(in.UserID, actor.UserID)))
		if err := control.CheckReference("userId", "user", user.CompanyID == companyID, err); err != nil {
			return Token{}, err
		}
		if user.ID != actor.UserID && !actor.IsOwnerOrOperator() {
			return Token{}, fault.New(fault.Forbidden, "only an owner may make a token for another user")
		}
		return issueToken(ctx, tx, actor, db.Token{Kind: TokenUser, Name: in.Name, CompanyID: &companyID, UserID: &user.ID})
	})
}

// CreateKey makes a key that acts as an agent, outside any run.
func (s *Service) CreateKey(ctx context.Context, actor control.Actor, agentID string, in *TokenLabel) (Token, error) {
	return control.Change(ctx, s.Store, actor, FindAgent(actor, agentID), func(ctx context.Context, tx *store.Tx, agent Agent) (Token, error) {
		if agent.Status == enum.AgentTerminated || agent.Status == enum.AgentPendingApproval {
			return Token{}, fault.New(fault.Conflict, "%s is %s, so it can have no key", agent.Name, agent.Status)
		}
		return issueToken(ctx, tx, actor, db.Token{
			Kind: TokenAgent, Name: cmp.Or(in, &TokenLabel{}).Name, CompanyID: &agent.CompanyID, AgentID: &agent.ID,
		})
	})
}

func issueToken(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Token) (Token, error) {
	text := NewToken(row.Kind)
	row.ID, row.Hash, row.CreatedAt = store.NewID(), HashToken(text), tx.Now
	token, err := saveToken(ctx, tx, actor, row, "created")
	token.Token = text
	return token, err
}

func saveToken(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Token, verb string) (Token, error) {
	if err := tx.SaveToken(ctx, db.SaveTokenParams(row)); err != nil {
		return Token{}, err
	}
	return viewToken(row), recordToken(ctx, tx, actor, row, verb)
}

// ListTokens returns a company's tokens and keys to an owner, and to others their own.
func (s *Service) ListTokens(
	ctx context.Context, actor control.Actor, companyID string, p control.PageRequest,
) (control.Page[Token], error) {
	holderID := actor.UserID
	if actor.IsOwnerOrOperator() {
		holderID = ""
	}
	return s.listTokens(ctx, actor, companyID, holderID, p)
}

// ListKeys returns an agent's keys.
func (s *Service) ListKeys(ctx context.Context, actor control.Actor, agentID string, p control.PageRequest) (control.Page[Token], error) {
	agent, companyID, err := FindAgent(actor, agentID)(ctx, s.Store.Queries)
	if err != nil {
		return control.Page[Token]{}, err
	}
	return s.listTokens(ctx, actor, companyID, agent.ID, p)
}

func (s *Service) listTokens(
	ctx context.Context, actor control.Actor, companyID, holderID string, p control.PageRequest,
) (control.Page[Token], error) {
	query := func(ctx context.Context, companyID, after string, limit int64) ([]db.Token, error) {
		return s.Store.ListTokens(ctx, db.ListTokensParams{CompanyID: &companyID, After: after, HolderID: holderID, Max: limit})
	}
	return control.List(ctx, s.Store, actor, companyID, p, query, func(row db.Token) (Token, string) { return viewToken(row), row.ID })
}

// GetToken returns a token or a key, without its text.
func (s *Service) GetToken(ctx context.Context, actor control.Actor, id string) (Token, error) {
	row, _, err := findToken(actor, id)(ctx, s.Store.Queries)
	return viewToken(row), err
}

// RenameToken changes the label of a token or a key.
func (s *Service) RenameToken(ctx context.Context, actor control.Actor, id string, in TokenLabel) (Token, error) {
	return control.Change(ctx, s.Store, actor, findToken(actor, id), func(ctx context.Context, tx *store.Tx, row db.Token) (Token, error) {
		row.Name = cmp.Or(in.Name, row.Name)
		return saveToken(ctx, tx, actor, row, "updated")
	})
}

// RevokeToken ends a token or a key at once.
func (s *Service) RevokeToken(ctx context.Context, actor control.Actor, id string) (Token, error) {
	return control.Change(ctx, s.Store, actor, findToken(actor, id), func(ctx context.Context, tx *store.Tx, row db.Token) (Token, error) {
		if err := tx.DeleteToken(ctx, row.ID); err != nil {
			return Token{}, err
		}
		return viewToken(row), recordToken(ctx, tx, actor, row, "deleted")
	})
}

func findToken(actor control.Actor, id string) control.Finder[db.Token] {
	return func(ctx context.Context, q *db.Queries) (db.Token, string, error) {
		row, err := q.GetToken(ctx, control.CleanID(id))
		if err == nil && !actor.IsOwnerOrOperator() && ptr.Value(row.UserID) != actor.UserID {
			return db.Token{}, "", control.NotFound("token")
		}
		return row, ptr.Value(row.CompanyID), actor.Visible("token", ptr.Value(row.CompanyID), err)
	}
}

func recordToken(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Token, verb string) error {
	return audit.Record(ctx, tx, actor, audit.Subject{CompanyID: *row.CompanyID, Type: "token", ID: row.ID}, verb, struct {
		Name    string  `json:"name"`
		UserID  *string `json:"userId,omitempty"`
		AgentID *string `json:"agentId,omitempty"`
	}{row.Name, row.UserID, row.AgentID})
}

func viewToken(row db.Token) Token {
	return Token{
		ID: row.ID, CompanyID: ptr.Value(row.CompanyID), Name: row.Name, UserID: row.UserID,
		AgentID: row.AgentID, CreatedAt: store.Time(row.CreatedAt), ExpiresAt: store.OptionalTime(row.ExpiresAt),
	}
}
