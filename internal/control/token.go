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

// HolderOf returns the actor that the stored token with this hash authenticates.
func HolderOf(ctx context.Context, q *db.Queries, hash string) (Actor, error) {
	row, err := q.GetTokenHolder(ctx, hash)
	switch {
	case store.IsNoRows(err), row.ExpiresAt > 0 && row.ExpiresAt <= store.Now():
		return Actor{}, ErrBadToken
	case err != nil:
		return Actor{}, err
	case row.UserID != nil:
		return Actor{Type: ActorUser, UserID: *row.UserID, Role: row.UserRole, CompanyID: ptr.Value(row.CompanyID), tokenHash: hash}, nil
	case row.AgentID == nil:
		return Actor{Type: ActorUser, UserID: OperatorUserID, Operator: true}, nil
	case row.AgentStatus != enum.AgentActive:
		return Actor{}, fault.New(fault.Forbidden, "this key's agent is %s", row.AgentStatus)
	default:
		// One of the agent's own runs may be using the key. Passing Chain on stops that run from resetting the count this way.
		return Actor{Type: ActorAgent, AgentID: *row.AgentID, CompanyID: ptr.Value(row.CompanyID), Chain: row.Chain, tokenHash: hash}, nil
	}
}

// recheckToken refuses a caller whose token was revoked, or whose role changed, since the request arrived.
func (a Actor) recheckToken(ctx context.Context, q *db.Queries) error {
	if a.tokenHash == "" {
		return nil
	}
	now, err := HolderOf(ctx, q, a.tokenHash)
	if err == nil && now.Role != a.Role {
		return fault.New(fault.Forbidden, "your role changed during the request; send it again")
	}
	return err
}
