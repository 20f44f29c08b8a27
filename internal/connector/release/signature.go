package release

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// SignatureFile holds a folder's signature. An archive's lies in it, or beside it with .sig added to its name.
const SignatureFile = "belay-connector.sig"

const keyPrefix = "ed25519:"

// Key is a public key that the operator trusts.
type Key struct{ Name, Public string }

// signed returns the message that is signed. Its prefix keeps a signature made for another purpose from being valid here.
func signed(digest string) []byte { return []byte("belay.connector.v1\n" + digest + "\n") }

// NewKey returns a public key as text, and its private key as PKCS #8 in PEM.
func NewKey() (public string, private []byte, err error) {
	publicKey, privateKey, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(privateKey)
	return keyPrefix + base64.StdEncoding.EncodeToString(publicKey), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

// ParseKey reads a public key as NewKey writes it.
func ParseKey(text string) (ed25519.PublicKey, error) {
	encoded, found := strings.CutPrefix(text, keyPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !found || err != nil || len(key) != ed25519.PublicKeySize {
		return nil, fault.New(fault.Invalid, "that is not a public key; give the line starting with %s that `belay connector keygen` printed",
			keyPrefix)
	}
	return key, nil
}

// Sign signs a release's digest.
func Sign(private []byte, digest string) (string, error) {
	if block, _ := pem.Decode(private); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // a failure leaves no key
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return base64.StdEncoding.EncodeToString(ed25519.Sign(key, signed(digest))), nil
		}
	}
	return "", fault.New(fault.Invalid, "that is not an Ed25519 private key; make one with `belay connector keygen`")
}

// admit checks a release's digest and its signature, if it has one, and returns the name of the signer's key.
func (q Request) admit(digest string, signature *string) (string, error) {
	if pinned := strings.ToLower(strings.TrimPrefix(q.Digest, "sha256:")); pinned != "" && pinned != digest {
		return "", fault.New(fault.Invalid, "the release's digest is %s, not the one that you pinned; check where it came from", digest)
	}
	if q.Signature != "" {
		signature = &q.Signature
	}
	if signature == nil {
		if q.RequireSignature {
			return "", fault.New(fault.Invalid, "the release %s has no signature, and one is required; see `belay connector sign --help`", digest)
		}
		return "", nil
	}
	raw, _ := base64.StdEncoding.DecodeString(strings.TrimSpace(*signature)) // bad base64 then fails verification
	for _, trusted := range q.Keys {
		if key, err := ParseKey(trusted.Public); err == nil && ed25519.Verify(key, signed(digest), raw) {
			return trusted.Name, nil
		}
	}
	return "", fault.New(fault.Invalid,
		"the release's signature fits no trusted key: it was changed after signing, or its maker's key needs `belay connector trust add`")
}
