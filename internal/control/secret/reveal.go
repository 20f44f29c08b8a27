package secret

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/store"
)

// Revealed is a secret's value.
type Revealed struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Reveal returns a secret's value, and records the read in the activity log. The caller must have checked that the actor may
// see it.
func (s *Service) Reveal(ctx context.Context, actor control.Actor, key string) (Revealed, error) {
	value, err := s.Value(ctx, actor.CompanyID, key)
	if err != nil {
		return Revealed{}, err
	}
	// Ignore any idempotency key. A receipt would have to either store the value or replay a response that lacks it.
	actor.Idempotency = nil
	return control.Write(ctx, s.store, actor, actor.CompanyID, func(ctx context.Context, tx *store.Tx) (Revealed, error) {
		row, err := tx.GetSecretByKey(ctx, actor.CompanyID, key)
		if err := actor.Visible("secret", actor.CompanyID, err); err != nil {
			return Revealed{}, err
		}
		return Revealed{Key: key, Value: value}, audit.Record(ctx, tx, actor, audit.Subject{
			CompanyID: row.CompanyID, Type: "secret", ID: row.ID,
		}, "read", audit.Named{Name: key})
	})
}
