package connection

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// OptIn says whether the caller lets a connection be used on the work that they are responsible for.
type OptIn struct {
	ConnectionID string `json:"connectionId"`
	UserID       string `json:"userId"`
	OptedIn      bool   `json:"optedIn"`
}

// OptIn lets the connection be used by runs that the caller is responsible for.
func (s *Service) OptIn(ctx context.Context, actor control.Actor, id string) (OptIn, error) {
	return s.opt(ctx, actor, id, true)
}

// OptOut withdraws that consent, from live runs too.
func (s *Service) OptOut(ctx context.Context, actor control.Actor, id string) (OptIn, error) {
	return s.opt(ctx, actor, id, false)
}

func (s *Service) opt(ctx context.Context, actor control.Actor, id string, in bool) (OptIn, error) {
	return control.Change(ctx, s.Store, actor, findConnection(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Connection) (OptIn, error) {
			change, verb := tx.OptOut, "opted_out"
			if in {
				change, verb = tx.OptIn, "opted_in"
			}
			if err := change(ctx, row.ID, actor.UserID); err != nil {
				return OptIn{}, err
			}
			return OptIn{row.ID, actor.UserID, in}, recordConnection(ctx, tx, actor, row, verb, nil)
		})
}
