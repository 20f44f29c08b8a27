package control

import (
	"crypto/hmac"
	"crypto/sha256"
)

// Sign is the MAC of a webhook's request, whether Belay receives it or sends it.
func Sign(key, timestamp string, body []byte) []byte {
	signer := hmac.New(sha256.New, []byte(key))
	signer.Write([]byte(timestamp + "."))
	signer.Write(body)
	return signer.Sum(nil)
}
