package mask

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/jsonx"
)

func FuzzASecretIsHiddenHoweverTheTextIsCut(f *testing.F) {
	f.Add("sk-a/b\"c", "x sk-a/b\"c sk-a%2Fb%22c é", uint8(3))
	f.Add("abab", `{"a":"ab\u0061bab"}`, uint8(1))
	f.Fuzz(func(t *testing.T, secret, text string, size uint8) {
		masker := New(secret)
		whole, stream := masker.String(text), masker.Stream()
		var pieces []byte
		for piece := range slices.Chunk([]byte(text), int(size)+1) {
			pieces = append(pieces, stream.Next(piece)...)
		}
		if pieces = append(pieces, stream.Flush()...); string(pieces) != whole {
			t.Errorf("in pieces it is %q, and whole %q", pieces, whole)
		}
		secret = strings.TrimSpace(secret)
		// A marker's own letters may spell a secret.
		inMarker := strings.ContainsAny(secret, "[]") || strings.Contains(Marker, secret)
		if len(secret) >= MinLength && !inMarker && strings.Contains(whole, secret) {
			t.Errorf("the secret is in %q", whole)
		}
		for _, document := range [][]byte{[]byte(text), jsonx.Bytes(text)} {
			if json.Valid(document) && !json.Valid(masker.JSON(document)) {
				t.Errorf("%s became %s", document, masker.JSON(document))
			}
		}
	})
}
