package voice

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Sign returns the X-Twilio-Signature of a form that is posted to an address.
func Sign(authToken, address string, form url.Values) string {
	mac := hmac.New(sha1.New, []byte(authToken))
	mac.Write([]byte(address))
	for _, name := range slices.Sorted(maps.Keys(form)) {
		for _, value := range slices.Sorted(slices.Values(form[name])) {
			mac.Write([]byte(name + value))
		}
	}
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// Verify reports whether signature is right for the form and the address, which may have been signed without its port. No time
// is signed, so the caller must refuse a replay.
func Verify(authToken, address string, form url.Values, signature string) bool {
	parsed, err := url.Parse(address)
	if err != nil || authToken == "" {
		return false
	}
	parsed.Host = strings.TrimSuffix(parsed.Host, ":"+parsed.Port())
	return slices.ContainsFunc([]string{address, parsed.String()}, func(signed string) bool {
		return hmac.Equal([]byte(Sign(authToken, signed, form)), []byte(signature))
	})
}
