package secret

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

// minMasterKey is the master key's minimum length. It rules out passwords, which would be unsafe because the key is not stretched.
const minMasterKey = 32

// newCipher derives AES-256-GCM from the master key's text, whatever its encoding.
func newCipher(masterKey string) (cipher.AEAD, error) {
	if len(masterKey) < minMasterKey {
		return nil, fault.New(fault.Usage, "the master key is shorter than %d characters; make one with: openssl rand -base64 32", minMasterKey)
	}
	key, err := hkdf.Key(sha256.New, []byte(masterKey), nil, "belay.secret.v1", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Digest returns an HMAC of data under the master key. Unlike a plain hash, it cannot be used to test guesses of data
// without that key.
func (s *Service) Digest(data []byte) string {
	mac := hmac.New(sha256.New, []byte("belay.digest.v1 "+s.masterKey))
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil))
}

// additionalData returns the AEAD additional data that binds a ciphertext to its row, so that a copy in another row fails to
// decrypt.
func additionalData(companyID, key string) []byte { return []byte(companyID + "/" + key) }

// Mark returns a fingerprint that identifies a master key without revealing it.
func Mark(masterKey string) string {
	return (&Service{masterKey: masterKey}).Digest([]byte("master key mark"))
}

// IsSharedKey reports whether the master key is the one that the database was first used with. The first call on a database
// stores the key's fingerprint.
func (s *Service) IsSharedKey(ctx context.Context) (bool, error) {
	own := Mark(s.masterKey)
	first, err := s.store.GetMasterKeyMark(ctx)
	if store.IsNoRows(err) {
		err = s.store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) (err error) {
			if err := tx.InsertMasterKeyMark(ctx, own); err != nil {
				return err
			}
			first, err = tx.GetMasterKeyMark(ctx)
			return err
		})
	}
	return first == own, err
}
