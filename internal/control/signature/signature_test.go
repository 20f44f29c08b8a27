package signature

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"
	"time"
)

func TestVerifyAcceptsOnlyAFreshSignatureOfThisBodyUnderThisKey(t *testing.T) {
	// The MAC was computed with openssl.
	const stamp, body, mac = "1767139200", `{"a":1}`, "a48f9c35b7910ba3494731dc87aec3e9d556c67d8fb35ce104ff378a778b30cb"
	signedAt := time.Unix(1767139200, 0)
	sign := func(key, stamp string) Headers {
		return Headers{stamp, hex.EncodeToString(Sign(key, stamp, []byte(body)))}
	}
	good := Headers{stamp, "sha256=" + mac}
	for _, c := range []struct {
		name      string
		headers   Headers
		key, body string
		age       time.Duration
		valid     bool
	}{
		{"as documented", good, "key", body, 0, true},
		{"without the prefix", Headers{stamp, mac}, "key", body, 0, true},
		{"five minutes old", good, "key", body, 5 * time.Minute, true},
		{"too old", good, "key", body, 5*time.Minute + time.Second, false},
		{"too far ahead", good, "key", body, -5*time.Minute - time.Second, false},
		{"another key", good, "other", body, 0, false},
		{"another body", good, "key", `{"a":2}`, 0, false},
		{"another timestamp", Headers{"1767139201", mac}, "key", body, 0, false},
		{"text after the MAC", Headers{stamp, mac + "zz"}, "key", body, 0, false},
		{"signed with no key", sign("", stamp), "", body, 0, false},
		{"a timestamp that is no number", sign("key", "now"), "key", body, 0, false},
	} {
		got, err := c.headers.Verify(c.key, []byte(c.body), signedAt.Add(c.age))
		if c.valid && (err != nil || hex.EncodeToString(got) != mac) || !c.valid && !errors.Is(err, ErrUnsigned) {
			t.Errorf("%s: got %x and %v, want valid=%t", c.name, got, err, c.valid)
		}
	}
}

func TestFencedBodyKeepsABodyInsideItsFence(t *testing.T) {
	if got := FencedBody([]byte(" \n")); got != "" {
		t.Errorf("a blank body gives %q", got)
	}
	for body, want := range map[string]string{
		"a\n```\nb":                         "\n````\na\n```\nb\n````",
		strings.Repeat("x", maxNoteBytes+1): "cut short from 16385 bytes",
	} {
		if got := FencedBody([]byte(body)); !strings.Contains(got, want) {
			t.Errorf("the body %.20q gives %.200q, want %q in it", body, got, want)
		}
	}
}
