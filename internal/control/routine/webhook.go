package routine

import (
	"bytes"
	"context"
	"crypto/rand"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/signature"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Accepted is the response to a webhook request. It reveals nothing but the firing's id and outcome.
type Accepted struct {
	ID      string `json:"id" doc:"The firing's"`
	Outcome string `json:"outcome" enum:"issue_created,coalesced,skipped,failed"`
}

// HookHeaders holds either signature that a routine's webhook takes: Belay's own, or a forge's.
type HookHeaders struct {
	signature.Headers
	signature.ForgeHeaders
}

func (h HookHeaders) fromForge() bool { return h.Signature == "" && h.ForgeSignature != "" }

// Deliver fires a routine for a request that is signed with the webhook's secret. A replay of the same request is refused.
func (s *Service) Deliver(ctx context.Context, triggerID string, signed HookHeaders, body []byte) (Accepted, error) {
	verified, mac, err := s.verify(ctx, triggerID, signed, body)
	if err != nil {
		return Accepted{}, err
	}
	c := firingCause{source: Webhook, triggerID: verified.ID, delivery: manifest.Digest(mac), note: signature.FencedBody(body)}
	accepted, err := control.Change(ctx, s.Store, control.System, findTrigger(control.System, verified.ID),
		func(ctx context.Context, tx *store.Tx, row db.RoutineTrigger) (Accepted, error) {
			if !bytes.Equal(row.SealedSecret, verified.SealedSecret) {
				return Accepted{}, signature.ErrUnsigned
			}
			if seen, err := tx.WebhookWasDelivered(ctx, &c.delivery); err != nil {
				return Accepted{}, err
			} else if seen {
				return Accepted{}, signature.ErrDelivered
			}
			routine, err := tx.GetRoutine(ctx, row.RoutineID)
			if err != nil {
				return Accepted{}, err
			}
			// Record the request as skipped instead of refusing it, so that it cannot be replayed after the routine or
			// trigger is re-enabled.
			if routine.Status != enum.RoutineActive {
				c.skip = "the routine is paused"
			} else if !row.Enabled {
				c.skip = "the trigger is disabled"
			} else if signed.fromForge() {
				c.skip = forge.WhyNotAPerson(body)
			}
			firing, err := fire(ctx, tx, control.System, &routine, c)
			return Accepted{ID: firing.ID, Outcome: firing.Outcome}, err
		})
	if fault.Is(err, fault.NotFound) {
		err = signature.ErrUnsigned
	}
	return accepted, err
}

func (s *Service) verify(
	ctx context.Context, triggerID string, signed HookHeaders, body []byte,
) (row db.RoutineTrigger, mac []byte, err error) {
	if row, err = s.Store.GetRoutineTrigger(ctx, control.CleanID(triggerID)); err != nil && !store.IsNoRows(err) {
		return row, nil, err
	}
	key, opened := s.Secrets.Open(row.ID, row.SealedSecret)
	if !opened && row.Kind == Webhook {
		s.Log.Warn("a webhook's secret was stored under another master key; restore that key, or rotate the secret", "trigger", row.ID)
	}
	if signed.fromForge() {
		mac, err = signed.ForgeHeaders.Verify(key, body)
	} else {
		mac, err = signed.Headers.Verify(key, body, s.now())
	}
	return row, mac, err
}

// RotateSecret gives a webhook a new secret. The old one stops working at once.
func (s *Service) RotateSecret(ctx context.Context, actor control.Actor, id string) (Trigger, error) {
	return control.Change(ctx, s.Store, actor, findTrigger(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.RoutineTrigger) (Trigger, error) {
			if row.Kind != Webhook {
				return Trigger{}, fault.New(fault.Conflict, "only a webhook has a secret, and this trigger is not one")
			}
			key := s.newSecret(&row)
			row.UpdatedAt = tx.Now
			if err := tx.SaveRoutineTrigger(ctx, db.SaveRoutineTriggerParams(row)); err != nil {
				return Trigger{}, err
			}
			shown := viewTrigger(row)
			shown.Secret = key
			return shown, recordTrigger(ctx, tx, actor, row, "secret_rotated", nil)
		})
}

func (s *Service) newSecret(row *db.RoutineTrigger) string {
	key := "belay_hook_" + rand.Text() + rand.Text()
	row.SealedSecret = s.Secrets.Seal(row.ID, key)
	return key
}
