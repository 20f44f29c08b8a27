package webhook

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

const (
	// The pauses between attempts are 1 s, 4 s, 16 s and so on: about a day in all.
	maxAttempts = 10
	// keptDeliveries is the length of each webhook's delivery history.
	keptDeliveries = 100
)

// Delivery tracks the sending of one notice to one webhook, over all its attempts.
type Delivery struct {
	ID             string             `json:"id" doc:"Sent as X-Belay-Delivery, the same in every attempt"`
	WebhookID      string             `json:"webhookId"`
	Kind           notice.Kind        `json:"kind"`
	Status         enum.WebhookStatus `json:"status" enum:"pending,delivered,failed"`
	Attempts       int64              `json:"attempts"`
	ResponseStatus *int64             `json:"responseStatus" doc:"Of the last attempt, if it got an answer"`
	Error          *string            `json:"error" doc:"Why the last attempt failed"`
	CreatedAt      time.Time          `json:"createdAt"`
	AttemptedAt    *time.Time         `json:"attemptedAt"`
	NextAttemptAt  *time.Time         `json:"nextAttemptAt"`
}

// Test queues a notice that gets one attempt, whatever the webhook's kinds and even if it is disabled.
func (s *Service) Test(ctx context.Context, actor control.Actor, id string) (Delivery, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, hook db.Webhook) (Delivery, error) {
		row, err := notice.Send(ctx, tx, hook.ID, notice.Notice{
			ID: store.NewID(), CompanyID: hook.CompanyID, Kind: notice.Test, SubjectID: hook.ID, CreatedAt: store.Time(tx.Now),
			Title: "A test from Belay", Detail: "This webhook works.", Command: "belay inbox",
		})
		if err != nil {
			return Delivery{}, err
		}
		return viewDelivery(row), audit.Record(ctx, tx, actor, subject(hook), "tested", nil)
	})
}

// Deliveries returns a webhook's latest deliveries, newest first.
func (s *Service) Deliveries(ctx context.Context, actor control.Actor, id string, p control.PageRequest) (control.Page[Delivery], error) {
	hook, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return control.Page[Delivery]{}, err
	}
	query := func(ctx context.Context, id, before string, limit int64) ([]db.WebhookDelivery, error) {
		return s.Store.ListWebhookDeliveries(ctx, id, cmp.Or(before, store.LastID), limit)
	}
	return control.ListOf(ctx, hook.ID, p, query, func(row db.WebhookDelivery) (Delivery, string) { return viewDelivery(row), row.ID })
}

// Register adds the worker that sends deliveries.
func (s *Service) Register(jobs *store.Jobs) {
	river.AddWorker(jobs.Workers, river.WorkFunc(func(ctx context.Context, job *river.Job[notice.DeliveryJob]) error {
		pause, err := s.attempt(ctx, job.Args.DeliveryID)
		switch {
		case store.IsNoRows(err) || fault.Is(err, fault.NotFound):
			return nil // the webhook was deleted
		case err == nil && pause > 0:
			return river.JobSnooze(pause)
		}
		return err
	}))
}

// attempt sends a delivery once, and returns how long to wait if it is to be sent again.
func (s *Service) attempt(ctx context.Context, id string) (pause time.Duration, err error) {
	row, err := s.Store.GetWebhookDelivery(ctx, id)
	if err != nil || row.Status != enum.WebhookPending {
		return 0, err
	}
	hook, err := s.Store.GetWebhook(ctx, row.WebhookID)
	if err != nil {
		return 0, err
	}
	isTest := notice.Kind(row.Kind) == notice.Test
	status, failure := 0, errors.New("the webhook was disabled")
	if hook.Enabled || isTest {
		status, failure = s.send(ctx, hook, row)
	}
	if ctx.Err() != nil {
		return 0, ctx.Err() // the server is stopping, so this does not count as an attempt
	}
	result := db.RecordWebhookAttemptParams{
		ID: id, Status: enum.WebhookDelivered, Attempts: row.Attempts + 1, ResponseStatus: int64(status), AttemptedAt: store.Now(),
	}
	if failure != nil {
		result.Status, result.Error = enum.WebhookFailed, stringx.Clip(stringx.Storable(failure.Error()), 500)
		if hook.Enabled && !isTest && result.Attempts < maxAttempts {
			pause = time.Second << (2 * row.Attempts)
			result.Status, result.NextAttemptAt = enum.WebhookPending, result.AttemptedAt+pause.Milliseconds()
		}
	}
	return pause, s.Store.Write(ctx, hook.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		if err := tx.RecordWebhookAttempt(ctx, result); err != nil {
			return err
		}
		return tx.PruneWebhookDeliveries(ctx, hook.ID, keptDeliveries)
	})
}

func (s *Service) send(ctx context.Context, hook db.Webhook, row db.WebhookDelivery) (status int, err error) {
	key, opened := s.Secrets.Open(hook.ID, hook.SealedSecret)
	if !opened {
		return 0, errors.New("the webhook's secret was stored under another master key; restore that key, or rotate the secret")
	}
	n, err := jsonx.Decode[notice.Notice](row.Notice)
	if err != nil {
		return 0, err
	}
	return request{url: hook.URL, key: key, deliveryID: row.ID, body: render(hook.Format, row.ID, n)}.post(ctx, timeLimit)
}

func viewDelivery(row db.WebhookDelivery) Delivery {
	d := Delivery{
		ID: row.ID, WebhookID: row.WebhookID, Kind: notice.Kind(row.Kind),
		Status: row.Status, Attempts: row.Attempts, Error: ptr.NonZero(row.Error),
		CreatedAt: store.Time(row.CreatedAt), AttemptedAt: store.OptionalTime(row.AttemptedAt),
		NextAttemptAt: store.OptionalTime(row.NextAttemptAt),
	}
	if row.ResponseStatus != 0 {
		d.ResponseStatus = &row.ResponseStatus
	}
	return d
}
