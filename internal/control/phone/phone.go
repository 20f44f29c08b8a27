// Package phone calls the person who is responsible for a run about what waits for them, and takes their answers to questions.
package phone

import (
	"context"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// callbackWindow is how long after a call was placed, or after its last callback, the next callback is taken.
const callbackWindow = 10 * time.Minute

// Service places calls and answers their callbacks.
type Service struct {
	Store       *store.Store
	Connections *connection.Service
	// CallbackURL returns the public address of a connection's callbacks. It is nil if the server has none, and calls then only announce.
	CallbackURL func(connectionID string) string
}

// answererOf returns the user as an actor, or nil if the user is gone or has a role that cannot answer questions.
func answererOf(ctx context.Context, q *db.Queries, userID string) (*control.Actor, error) {
	if userID == control.OperatorUserID || userID == control.LocalUserID {
		return &control.Actor{Type: control.ActorUser, UserID: userID, Operator: true}, nil
	}
	switch user, err := q.GetUser(ctx, userID); {
	case store.IsNoRows(err):
		return nil, nil
	case err != nil || user.Role == enum.UserViewer:
		return nil, err
	default:
		return &control.Actor{Type: control.ActorUser, UserID: user.ID, Role: user.Role, CompanyID: user.CompanyID}, nil
	}
}

func record(ctx context.Context, tx *store.Tx, actor control.Actor, call db.PhoneCall, verb string, details any) error {
	return audit.Record(ctx, tx, actor, audit.Subject{CompanyID: call.CompanyID, Type: "connection", ID: call.ConnectionID}, verb, details)
}
