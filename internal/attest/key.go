// Package attest defines the two things that Belay signs, checkpoints and attestations. It can verify both with only a public key.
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

// NewKey derives a Key from a seed, which must be ed25519.SeedSize bytes long.
func NewKey(seed []byte) Key {
	private := ed25519.NewKeyFromSeed(seed)
	return Key{PublicKey{private.Public().(ed25519.PublicKey)}, private}
}

// Sign signs data as it is.
func (k Key) Sign(_ context.Context, data []byte) ([]byte, error) {
	return ed25519.Sign(k.private, data), nil
}

// ParsePublicKey parses a public key in the format that PublicKey.PEM returns.
func ParsePublicKey(text []byte) (PublicKey, error) {
	if block, _ := pem.Decode(text); block != nil && block.Type == pemType {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes) // on error parsed is nil, which is refused below
		if key, ok := parsed.(ed25519.PublicKey); ok {
			return PublicKey{key}, nil
		}
	}
	return PublicKey{}, errors.New("it is not an Ed25519 public key in PEM")
}

// PEM returns the key in PEM format, as OpenSSL writes it.
func (k PublicKey) PEM() string {
	der, _ := x509.MarshalPKIXPublicKey(k.key) // only an unknown type of key fails
	return string(pem.EncodeToMemory(&pem.Block{Type: pemType, Bytes: der}))
}

// KeyID returns the key's OpenSSH fingerprint, which is the DSSE library's default key id.
func (k PublicKey) KeyID() (string, error) { return dsse.SHA256KeyID(k.key) }

// Public returns the underlying ed25519.PublicKey.
func (k PublicKey) Public() crypto.PublicKey { return k.key }

// Verify checks a signature of data.
func (k PublicKey) Verify(_ context.Context, data, signature []byte) error {
	if !ed25519.Verify(k.key, data, signature) {
		return errors.New("the signature does not match")
	}
	return nil
}
