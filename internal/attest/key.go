// Package attest defines what Belay signs, checkpoints and attestations, and checks them with only a public key.
package attest

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

const pemType = "PUBLIC KEY"

// PublicKey checks signatures. It is a dsse.Verifier.
type PublicKey struct{ key ed25519.PublicKey }

// Key signs. It is a dsse.Signer.
type Key struct {
	PublicKey
	private ed25519.PrivateKey
}

// NewKey makes the key of a seed of ed25519.SeedSize bytes.
func NewKey(seed []byte) Key {
	private := ed25519.NewKeyFromSeed(seed)
	return Key{PublicKey{private.Public().(ed25519.PublicKey)}, private}
}

// Sign signs data as it is.
func (k Key) Sign(_ context.Context, data []byte) ([]byte, error) {
	return ed25519.Sign(k.private, data), nil
}

// ParsePublicKey reads what PEM wrote.
func ParsePublicKey(text []byte) (PublicKey, error) {
	if block, _ := pem.Decode(text); block != nil && block.Type == pemType {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes) // on error parsed is nil, which is refused below
		if key, ok := parsed.(ed25519.PublicKey); ok {
			return PublicKey{key}, nil
		}
	}
	return PublicKey{}, errors.New("it is not an Ed25519 public key in PEM")
}

// PEM is the key as OpenSSL writes it.
func (k PublicKey) PEM() string {
	der, _ := x509.MarshalPKIXPublicKey(k.key) // only an unknown type of key fails
	return string(pem.EncodeToMemory(&pem.Block{Type: pemType, Bytes: der}))
}

// KeyID is the key's OpenSSH fingerprint, which DSSE's library takes by default.
func (k PublicKey) KeyID() (string, error) { return dsse.SHA256KeyID(k.key) }

// Public is the bare key.
func (k PublicKey) Public() crypto.PublicKey { return k.key }

// Verify checks a signature of data.
func (k PublicKey) Verify(_ context.Context, data, signature []byte) error {
	if !ed25519.Verify(k.key, data, signature) {
		return errors.New("the signature does not match")
	}
	return nil
}
