package install

import (
	"context"
	"strings"
	"time"

	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

const changeKeys = "choose whose connectors are trusted"

// Key is a public key whose signature on a release the operator trusts.
type Key struct {
	ID        string `json:"id"`
	CompanyID string `json:"companyId"`
	KeyDraft
	CreatedAt time.Time `json:"createdAt"`
}

// KeyDraft is a key to trust.
type KeyDraft struct {
	Name      string `json:"name" maxLength:"64"`
	PublicKey string `json:"publicKey" maxLength:"200" doc:"ed25519: and the key in base64"`
}

func viewKey(row db.ConnectorKey) (Key, string) {
	return Key{row.ID, row.CompanyID, KeyDraft{row.Name, row.PublicKey}, store.Time(row.CreatedAt)}, row.ID
}

func findKey(actor control.Actor, id string) control.Finder[Key] {
	return func(ctx context.Context, q *db.Queries) (Key, string, error) {
		row, err := q.GetConnectorKey(ctx, control.CleanID(id))
		key, _ := viewKey(row)
		return key, row.CompanyID, actor.Visible("key", row.CompanyID, err)
	}
}

// GetKey returns one trusted key.
func (s *Service) GetKey(ctx context.Context, actor control.Actor, id string) (Key, error) {
	key, _, err := findKey(actor, id)(ctx, s.Store.Queries)
	return key, err
}

// ListKeys returns a company's trusted keys, oldest first.
func (s *Service) ListKeys(ctx context.Context, actor control.Actor, companyID string, p control.PageRequest) (control.Page[Key], error) {
	return control.List(ctx, s.Store, actor, companyID, p, s.Store.ListConnectorKeys, viewKey)
}

// AddKey trusts a key.
func (s *Service) AddKey(ctx context.Context, actor control.Actor, companyID string, in KeyDraft) (Key, error) {
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Key, error) {
		row := db.ConnectorKey{
			ID: store.NewID(), CompanyID: companyID, Name: in.Name, PublicKey: strings.TrimSpace(in.PublicKey), CreatedAt: tx.Now,
		}
		if err := actor.RequireOperator(changeKeys); err != nil {
			return Key{}, err
		}
		if err := checkName(in.Name); err != nil {
			return Key{}, err
		}
		if _, err := release.ParseKey(row.PublicKey); err != nil {
			return Key{}, err
		}
		if inserted, err := tx.InsertConnectorKey(ctx, db.InsertConnectorKeyParams(row)); err != nil {
			return Key{}, err
		} else if inserted == 0 {
			return Key{}, fault.New(fault.Conflict, "a key is named %s already; choose another name", in.Name)
		}
		key, _ := viewKey(row)
		return key, key.audit(ctx, tx, actor, "created")
	})
}

// DeleteKey stops trusting a key for later installs. Releases that it signed stay installed.
func (s *Service) DeleteKey(ctx context.Context, actor control.Actor, id string) (Key, error) {
	return control.Change(ctx, s.Store, actor, findKey(actor, id), func(ctx context.Context, tx *store.Tx, key Key) (Key, error) {
		if err := actor.RequireOperator(changeKeys); err != nil {
			return key, err
		}
		if err := tx.DeleteConnectorKey(ctx, key.ID); err != nil {
			return key, err
		}
		return key, key.audit(ctx, tx, actor, "deleted")
	})
}

func (k Key) audit(ctx context.Context, tx *store.Tx, actor control.Actor, verb string) error {
	return audit.Record(ctx, tx, actor, audit.Subject{CompanyID: k.CompanyID, Type: "connector_key", ID: k.ID}, verb, k.KeyDraft)
}

func (s *Service) trusted(ctx context.Context, companyID string) (keys []release.Key, err error) {
	rows, err := s.Store.ListConnectorKeys(ctx, companyID, "", control.Highest)
	for _, row := range rows {
		keys = append(keys, release.Key{Name: row.Name, Public: row.PublicKey})
	}
	return keys, err
}
