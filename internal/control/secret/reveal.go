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

// Reveal gives a value to an actor that the caller has found entitled to it, and logs that.
func (s *Service) Reveal(ctx context.Context, actor control.Actor, key string) (Revealed, error) {
	value, err := s.Value(ctx, actor.CompanyID, key)
	if err != nil {
		return Revealed{}, err
	}
	// It is a read: a receipt would store the value, or replay the answer without it.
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
