package control

import (
	"context"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// ErrBadToken is the error for every invalid token, whatever the reason.
var ErrBadToken = fault.New(fault.Unauthorized,
	"this token is unknown, revoked or of a run that has ended; the operator's is in operator.token in BELAY_HOME")

// HolderOf looks up a stored token by its hash, and returns the actor that the token authenticates.
func HolderOf(ctx context.Context, q *db.Queries, hash string) (Actor, error) {
	row, err := q.GetTokenHolder(ctx, hash)
	switch {
	case store.IsNoRows(err), row.ExpiresAt > 0 && row.ExpiresAt <= store.Now():
		return Actor{}, ErrBadToken
	case err != nil:
		return Actor{}, err
	case row.UserID != nil:
		return Actor{Type: ActorUser, UserID: *row.UserID, Role: row.UserRole, CompanyID: ptr.Value(row.CompanyID), tokenHash: hash}, nil
	case row.ForOperator && row.CompanyID == nil && row.AgentID == nil:
		return Actor{Type: ActorUser, UserID: OperatorUserID, Operator: true, tokenHash: hash}, nil
	case row.AgentID == nil:
		return Actor{}, ErrBadToken
	case row.AgentStatus != enum.AgentActive:
		return Actor{}, fault.New(fault.Forbidden, "this key's agent is %s", row.AgentStatus)
	default:
		// One of the agent's own runs may be using the agent's key. Set Chain, so that a run cannot reset the count of
		// consecutive runs by switching to the key.
		return Actor{Type: ActorAgent, AgentID: *row.AgentID, CompanyID: ptr.Value(row.CompanyID), Chain: row.Chain, tokenHash: hash}, nil
	}
}

// recheckToken refuses a caller whose token was revoked, or whose role changed, since the request arrived.
func (a Actor) recheckToken(ctx context.Context, q *db.Queries) error {
	if a.tokenHash == "" || a.Operator {
		return nil
	}
	now, err := HolderOf(ctx, q, a.tokenHash)
	if err == nil && now.Role != a.Role {
		return fault.New(fault.Forbidden, "your role changed during the request; send it again")
	}
	return err
}

// StillAuthenticated returns an error if the actor's token or session has been revoked, or its run has ended, since the
// request arrived. A response that goes on for long calls it before each part that it sends.
func (a Actor) StillAuthenticated(ctx context.Context, q *db.Queries) (err error) {
	switch {
	case a.Run != nil:
		_, err = Bind(ctx, q, a.Run.ID)
	case a.tokenHash != "":
		_, err = HolderOf(ctx, q, a.tokenHash)
	}
	return err
}
