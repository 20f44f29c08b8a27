package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// ForgeHeaders holds the headers with which GitHub, Gitea and Forgejo sign a webhook.
type ForgeHeaders struct {
	ForgeSignature string `header:"X-Hub-Signature-256" doc:"As a forge sends it: sha256= and, in hex, the HMAC-SHA256 of the body under the route's secret"`
}

// ErrNotForge is the error for every request that a forge has not signed, so it does not reveal whether the route exists.
var ErrNotForge = fault.New(fault.Unauthorized, "the signature does not fit; give the forge's webhook the secret that Belay made for it")

// Verify checks the signature, and returns the request's MAC. A forge signs no time and no id, so only the MAC identifies a request.
func (s ForgeHeaders) Verify(key string, body []byte) ([]byte, error) {
	signer := hmac.New(sha256.New, []byte(key))
	signer.Write(body)
	mac := signer.Sum(nil)
	given, notHex := hex.DecodeString(strings.TrimPrefix(s.ForgeSignature, "sha256="))
	if !hmac.Equal(given, mac) || key == "" || notHex != nil {
		return nil, ErrNotForge
	}
	return mac, nil
}
