// Package webhook sends notices to other servers, signed and with retries.
package webhook

import (
	"context"
	"crypto/rand"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Service manages outgoing webhooks and sends their deliveries.
type Service struct {
	Store   *store.Store
	Secrets *secret.Service
}

// The values of Webhook.Format.
const (
	formatJSON  = "json"
	formatSlack = "slack"
)

// Webhook is an address that gets a company's notices.
type Webhook struct {
	ID           string        `json:"id"`
	CompanyID    string        `json:"companyId"`
	Name         string        `json:"name"`
	URL          string        `json:"url" doc:"Its path may be a credential, so all but the operator see only the scheme and host"`
	Format       string        `json:"format" enum:"json,slack"`
	Kinds        []notice.Kind `json:"kinds" doc:"Empty for all"`
	Enabled      bool          `json:"enabled"`
	Secret       string        `json:"secret,omitempty" doc:"Signs each request. Shown once"`
	LastDelivery *Delivery     `json:"lastDelivery"`
	CreatedAt    time.Time     `json:"createdAt"`
	UpdatedAt    time.Time     `json:"updatedAt"`
}

// ForReceipt removes the secret, so that a receipt does not store it.
func (w Webhook) ForReceipt() any {
	w.Secret = ""
	return w
}

// Fields are what a new webhook and a patch have in common.
type Fields struct {
	Name    *string        `json:"name,omitempty" minLength:"1" maxLength:"100" doc:"The URL's host by default"`
	Format  *string        `json:"format,omitempty" enum:"json,slack"`
	Kinds   *[]notice.Kind `json:"kinds,omitempty" maxItems:"50" doc:"The kinds of notice to send; empty for all"`
	Enabled *bool          `json:"enabled,omitempty"`
}

// Draft is a webhook to create.
type Draft struct {
	URL string `json:"url" maxLength:"2000" doc:"Only the operator may set it"`
	Fields
}

// Patch is a partial update of a webhook. Omitted fields keep their values.
type Patch struct {
	URL *string `json:"url,omitempty" maxLength:"2000" doc:"Only the operator may set it"`
	Fields
}

// Create makes a webhook for the notices raised from now on, and shows its secret.
func (s *Service) Create(ctx context.Context, actor control.Actor, companyID string, in Draft) (Webhook, error) {
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Webhook, error) {
		row := db.Webhook{ID: store.NewID(), CompanyID: companyID, Format: formatJSON, Enabled: true, CreatedAt: tx.Now}
		if err := apply(actor, &row, Patch{URL: &in.URL, Fields: in.Fields}); err != nil {
			return Webhook{}, err
		}
		return s.saveWithNewSecret(ctx, tx, actor, row, "created")
	})
}

// Update changes a webhook. Pending deliveries use the new settings too.
func (s *Service) Update(ctx context.Context, actor control.Actor, id string, patch Patch) (Webhook, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Webhook) (Webhook, error) {
		if err := apply(actor, &row, patch); err != nil {
			return Webhook{}, err
		}
		if err := audit.RecordUpdate(ctx, tx, actor, subject(row), patch); err != nil {
			return Webhook{}, err
		}
		return save(ctx, tx, actor, row)
	})
}

func apply(actor control.Actor, row *db.Webhook, patch Patch) (err error) {
	if patch.URL != nil {
		if err := actor.RequireOperator("set a webhook's url"); err != nil {
			return err
		}
		address, err := url.Parse(strings.TrimSpace(*patch.URL))
		if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" || address.User != nil {
			return fault.New(fault.Invalid, "url must start with https:// or http:// and a host, with no user or password")
		}
		row.URL = address.String()
		if row.Name == "" {
			row.Name = address.Hostname()
		}
	}
	ptr.Set(&row.Name, patch.Name)
	ptr.Set(&row.Format, patch.Format)
	ptr.Set(&row.Enabled, patch.Enabled)
	if patch.Kinds != nil {
		var kinds []string
		for _, kind := range *patch.Kinds {
			if kind == "" {
				return fault.New(fault.Invalid, "kinds holds an empty item; leave it out")
			}
			kinds = append(kinds, string(kind))
		}
		slices.Sort(kinds)
		row.Kinds = strings.Join(slices.Compact(kinds), " ")
	}
	row.Name, err = control.Name("name", row.Name)
	return err
}

// RotateSecret gives a webhook a new secret, which signs every attempt from now on.
func (s *Service) RotateSecret(ctx context.Context, actor control.Actor, id string) (Webhook, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Webhook) (Webhook, error) {
		return s.saveWithNewSecret(ctx, tx, actor, row, "secret_rotated")
	})
}

func (s *Service) saveWithNewSecret(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Webhook, verb string) (Webhook, error) {
	key := "belay_hook_" + rand.Text() + rand.Text()
	row.SealedSecret = s.Secrets.Seal(row.ID, key)
	hook, err := save(ctx, tx, actor, row)
	if err != nil {
		return Webhook{}, err
	}
	hook.Secret = key
	return hook, audit.Record(ctx, tx, actor, subject(row), verb, audit.Named{Name: row.Name})
}

func save(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Webhook) (Webhook, error) {
	row.UpdatedAt = tx.Now
	if err := tx.SaveWebhook(ctx, db.SaveWebhookParams(row)); err != nil {
		return Webhook{}, err
	}
	return view(ctx, tx.Queries, actor, row)
}

// Delete removes a webhook and its deliveries, including pending ones.
func (s *Service) Delete(ctx context.Context, actor control.Actor, id string) (Webhook, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Webhook) (Webhook, error) {
		if err := tx.DeleteWebhook(ctx, row.ID); err != nil {
			return Webhook{}, err
		}
		if err := audit.Record(ctx, tx, actor, subject(row), "deleted", audit.Named{Name: row.Name}); err != nil {
			return Webhook{}, err
		}
		return view(ctx, tx.Queries, actor, row)
	})
}

// Get returns one webhook.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Webhook, error) {
	row, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Webhook{}, err
	}
	return view(ctx, s.Store.Queries, actor, row)
}

// List returns a company's webhooks, oldest first.
func (s *Service) List(ctx context.Context, actor control.Actor, companyID string, p control.PageRequest) (control.Page[Webhook], error) {
	query := control.MapRows(s.Store.ListWebhooks, func(row db.Webhook) (Webhook, error) { return view(ctx, s.Store.Queries, actor, row) })
	return control.List(ctx, s.Store, actor, companyID, p, query, func(hook Webhook) (Webhook, string) { return hook, hook.ID })
}

func find(actor control.Actor, id string) control.Finder[db.Webhook] {
	return func(ctx context.Context, q *db.Queries) (db.Webhook, string, error) {
		row, err := q.GetWebhook(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.Visible("webhook", row.CompanyID, err)
	}
}

func subject(row db.Webhook) audit.Subject {
	return audit.Subject{CompanyID: row.CompanyID, Type: "webhook", ID: row.ID}
}

func view(ctx context.Context, q *db.Queries, actor control.Actor, row db.Webhook) (Webhook, error) {
	hook := Webhook{
		ID: row.ID, CompanyID: row.CompanyID, Name: row.Name, URL: row.URL, Format: row.Format, Kinds: []notice.Kind{}, Enabled: row.Enabled,
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}
	for kind := range strings.FieldsSeq(row.Kinds) {
		hook.Kinds = append(hook.Kinds, notice.Kind(kind))
	}
	if !actor.Operator {
		address, err := url.Parse(row.URL)
		if err != nil {
			return Webhook{}, err
		}
		hook.URL = address.Scheme + "://" + address.Host
	}
	last, err := q.ListWebhookDeliveries(ctx, row.ID, store.LastID, 1)
	if len(last) > 0 {
		hook.LastDelivery = new(viewDelivery(last[0]))
	}
	return hook, err
}
