package secret

import (
	"bytes"
	"slices"
	"testing"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

func TestASealedValueOpensOnlyInItsRowAndUnderItsKey(t *testing.T) {
	sealed := serviceWith(t, ownKey).Seal("row", "hunter2")
	damaged := slices.Clone(sealed)
	damaged[len(damaged)/2] ^= 1
	for name, c := range map[string]struct {
		key, row string
		sealed   []byte
		want     string // empty if it must not open
	}{
		"as it was sealed": {ownKey, "row", sealed, "hunter2"},
		"another row":      {ownKey, "other", sealed, ""},
		"another key":      {otherKey, "row", sealed, ""},
		"one bit changed":  {ownKey, "row", damaged, ""},
		"cut short":        {ownKey, "row", sealed[:5], ""},
		"empty":            {ownKey, "row", nil, ""},
	} {
		if got, ok := serviceWith(t, c.key).Open(c.row, c.sealed); got != c.want || ok != (c.want != "") {
			t.Errorf("%s: got %q, %t; want %q", name, got, ok, c.want)
		}
	}
}

func TestSealingHidesTheValueAndThatTwoAreEqual(t *testing.T) {
	s := serviceWith(t, ownKey)
	first, second := s.Seal("row", "hunter2"), s.Seal("row", "hunter2")
	if bytes.Contains(first, []byte("hunter2")) || bytes.Equal(first, second) {
		t.Errorf("sealed twice as %q and %q", first, second)
	}
}

func TestUnreadableNamesWhatAKeyDoesNotOpen(t *testing.T) {
	s := serviceWith(t, ownKey)
	token := s.cipher.Seal(nil, nil, []byte("hunter2"), additionalData("acme", "TOKEN"))
	sealed := store.Sealed{
		Secrets: []db.Secret{
			{CompanyID: "acme", Key: "TOKEN", Sealed: token},
			{CompanyID: "acme", Key: "COPY", Sealed: token},
		},
		SigningKeys: []db.SigningKey{{ID: "1", Sealed: s.Seal("1", "seed")}},
	}
	for key, want := range map[string][]string{ownKey: {"COPY"}, otherKey: {"TOKEN", "COPY", "the signing key"}} {
		if got, err := Unreadable(key, sealed); err != nil || !slices.Equal(got, want) {
			t.Errorf("under %s: got %q, %v; want %q", key, got, err, want)
		}
	}
}
