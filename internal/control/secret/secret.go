// Package secret keeps a company's secrets, encrypted under the master key.
package secret

import (
	"context"
	"crypto/cipher"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Secret is a secret without its value.
type Secret struct {
	ID        string    `json:"id"`
	CompanyID string    `json:"companyId"`
	Key       string    `json:"key"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// Draft is a secret to store.
type Draft struct {
	Key string `json:"key" pattern:"^[A-Za-z_][A-Za-z0-9_.-]*$" maxLength:"128" doc:"The name that an agent's env refers to"`
	Patch
}

// Patch replaces a value.
type Patch struct {
	Value string `json:"value" minLength:"1" maxLength:"65536"`
}

// Service encrypts, stores and decrypts secrets.
type Service struct {
	store     *store.Store
	cipher    cipher.AEAD
	masterKey string
}

// New makes the service with the instance's master key.
func New(s *store.Store, masterKey string) (*Service, error) {
	aead, err := newCipher(masterKey)
	return &Service{store: s, cipher: aead, masterKey: masterKey}, err
}

// Create stores a secret under a key that the company does not use yet.
func (s *Service) Create(ctx context.Context, actor control.Actor, companyID string, in Draft) (Secret, error) {
	return control.Write(ctx, s.store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Secret, error) {
		if _, err := tx.GetSecretByKey(ctx, companyID, in.Key); err == nil {
			return Secret{}, fault.New(fault.Conflict, "the secret %s exists; update it to change its value", in.Key)
		} else if !store.IsNoRows(err) {
			return Secret{}, err
		}
		return s.save(ctx, tx, actor, db.Secret{ID: store.NewID(), CompanyID: companyID, Key: in.Key}, in.Value, "created")
	})
}

// Update replaces a secret's value. Runs that start later get the new one.
func (s *Service) Update(ctx context.Context, actor control.Actor, id string, patch Patch) (Secret, error) {
	return control.Change(ctx, s.store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Secret) (Secret, error) {
		return s.save(ctx, tx, actor, row, patch.Value, "updated")
	})
}

func (s *Service) save(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Secret, value, verb string) (Secret, error) {
	sealed := s.cipher.Seal(nil, nil, []byte(value), additionalData(row.CompanyID, row.Key))
	row, err := tx.SaveSecret(ctx, db.SaveSecretParams{ID: row.ID, CompanyID: row.CompanyID, Key: row.Key, Sealed: sealed, Now: tx.Now})
	if err != nil {
		return Secret{}, err
	}
	return view(row), record(ctx, tx, actor, row, verb)
}

// Get returns a secret without its value.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Secret, error) {
	row, _, err := find(actor, id)(ctx, s.store.Queries)
	return view(row), err
}

// List returns a company's secrets without their values.
func (s *Service) List(ctx context.Context, actor control.Actor, companyID string, p control.PageRequest) (control.Page[Secret], error) {
	return control.List(ctx, s.store, actor, companyID, p, s.store.ListSecrets, func(row db.Secret) (Secret, string) {
		return view(row), row.ID
	})
}

// Delete removes a secret. If an agent's env still refers to it, that agent's runs fail with an error that names the secret.
func (s *Service) Delete(ctx context.Context, actor control.Actor, id string) (Secret, error) {
	return control.Change(ctx, s.store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Secret) (Secret, error) {
		if err := tx.DeleteSecret(ctx, row.ID); err != nil {
			return Secret{}, err
		}
		return view(row), record(ctx, tx, actor, row, "deleted")
	})
}

// Value decrypts a secret for Belay's own use. It does no access check; that is up to the caller.
func (s *Service) Value(ctx context.Context, companyID, key string) (string, error) {
	row, err := s.store.GetSecretByKey(ctx, companyID, key)
	if store.IsNoRows(err) {
		return "", fault.New(fault.NotFound, "the secret %s does not exist; add it, or take it out of the agent's env", key)
	}
	if err != nil {
		return "", err
	}
	value, err := s.cipher.Open(nil, nil, row.Sealed, additionalData(companyID, key))
	if err != nil {
		return "", fault.New(fault.Conflict, "the secret %s was stored under another master key; restore that key, or set the secret again", key)
	}
	return string(value), nil
}

func find(actor control.Actor, id string) control.Finder[db.Secret] {
	return func(ctx context.Context, q *db.Queries) (db.Secret, string, error) {
		row, err := q.GetSecret(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.Visible("secret", row.CompanyID, err)
	}
}

func record(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Secret, verb string) error {
	return audit.Record(ctx, tx, actor, audit.Subject{CompanyID: row.CompanyID, Type: "secret", ID: row.ID}, verb, audit.Named{Name: row.Key})
}

func view(row db.Secret) Secret {
	return Secret{
		ID: row.ID, CompanyID: row.CompanyID, Key: row.Key, CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}
}
