package pull

import (
	"context"
	"crypto/rand"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/signature"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// ForgeDelivery is the answer to a forge's webhook.
type ForgeDelivery struct {
	Accepted bool `json:"accepted"`
}

// Deliver makes the next poll come early. The poll reads everything from the forge itself, so a replayed request can do no more.
func (s *Service) Deliver(ctx context.Context, id string, signed signature.ForgeHeaders, body []byte) (ForgeDelivery, error) {
	row, err := s.Store.GetForge(ctx, control.CleanID(id))
	if err != nil && !store.IsNoRows(err) {
		return ForgeDelivery{}, err
	}
	key, _ := s.Secrets.Open(row.ID, row.SealedWebhookSecret)
	if _, err := signed.Verify(key, body); err != nil {
		return ForgeDelivery{}, err
	}
	return ForgeDelivery{Accepted: true}, s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) error {
		tx.Notify(store.TopicForges)
		return tx.CountForgeDelivery(ctx, row.ID)
	})
}

// RotateSecret gives the forge's webhook a new secret. The old one stops working at once.
func (s *Service) RotateSecret(ctx context.Context, actor control.Actor, id string) (Forge, error) {
	return control.Change(ctx, s.Store, actor, findForge(actor, id), func(ctx context.Context, tx *store.Tx, row db.Forge) (Forge, error) {
		secret := "belay_hook_" + rand.Text() + rand.Text()
		row.SealedWebhookSecret = s.Secrets.Seal(row.ID, secret)
		if err := saveForge(ctx, tx, &row); err != nil {
			return Forge{}, err
		}
		if err := audit.Record(ctx, tx, actor, forgeSubject(row), "secret_rotated", nil); err != nil {
			return Forge{}, err
		}
		shown, err := viewForge(ctx, tx.Queries, row)
		shown.WebhookSecret = secret
		return shown, err
	})
}
