// Package proof signs checkpoints of the activity log and attestations of runs, and verifies the integrity of a server's data.
package proof

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"log/slog"
	"time"

	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

// Service makes checkpoints and attestations, and runs verifications.
type Service struct {
	Store   *store.Store
	Secrets *secret.Service
	Runs    *run.Service
	Blobs   blob.Store
	// BundlesDir is the bundle cache: the folder into which this server's runner unpacks bundles.
	BundlesDir string
	// Clock, if set, replaces time.Now when deciding whether a periodic checkpoint is due.
	Clock func() time.Time
	Log   *slog.Logger
}

const keyRow = "signing-key"

var errSealedKey = fault.New(fault.Conflict,
	"the signing key does not open with this master key; start the server with the BELAY_MASTER_KEY or master.key that it had before")

// SigningKey is the public half of the key that signs checkpoints and attestations.
type SigningKey struct {
	KeyID     string `json:"keyId"`
	PublicKey string `json:"publicKey" doc:"Ed25519, in PEM"`
}

// PublicKey returns the instance's public key.
func (s *Service) PublicKey(ctx context.Context) (SigningKey, error) {
	key, err := s.key(ctx)
	if err != nil {
		return SigningKey{}, err
	}
	id, err := key.KeyID()
	return SigningKey{KeyID: id, PublicKey: key.PEM()}, err
}

// key returns the signing key, and generates it on first use. If two servers race to do that, both use the key that was
// stored first.
func (s *Service) key(ctx context.Context) (attest.Key, error) {
	if key, err := s.storedKey(ctx); !store.IsNoRows(err) {
		return key, err
	}
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // it never fails
	sealed := s.Secrets.Seal(keyRow, string(seed))
	err := s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) error {
		return tx.InsertSigningKey(ctx, keyRow, sealed, tx.Now)
	})
	if err != nil {
		return attest.Key{}, err
	}
	return s.storedKey(ctx)
}

// storedKey decrypts the stored seed and derives the key pair from it. The public key is not stored separately, because
// anyone who can write to the database could replace it.
func (s *Service) storedKey(ctx context.Context) (attest.Key, error) {
	sealed, err := s.Store.GetSigningKey(ctx, keyRow)
	if err != nil {
		return attest.Key{}, err
	}
	seed, ok := s.Secrets.Open(keyRow, sealed)
	if !ok || len(seed) != ed25519.SeedSize {
		return attest.Key{}, errSealedKey
	}
	return attest.NewKey([]byte(seed)), nil
}
