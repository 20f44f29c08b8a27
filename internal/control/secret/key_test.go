package secret

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/fault"
)

var ownKey, otherKey = strings.Repeat("a", 32), strings.Repeat("b", 32)

func serviceWith(t *testing.T, masterKey string) *Service {
	t.Helper()
	s, err := New(nil, masterKey)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAMasterKeyNeeds32Characters(t *testing.T) {
	for length, accepted := range map[int]bool{0: false, 31: false, 32: true, 200: true} {
		if _, err := New(nil, strings.Repeat("k", length)); accepted && err != nil || !accepted && !fault.Is(err, fault.Usage) {
			t.Errorf("%d characters: got %v, want accepted = %t", length, err, accepted)
		}
	}
}

func TestADigestDependsOnTheDataAndTheMasterKey(t *testing.T) {
	first := serviceWith(t, ownKey).Digest([]byte("data"))
	for name, c := range map[string]struct {
		key, data string
		same      bool
	}{
		"both the same": {ownKey, "data", true},
		"other data":    {ownKey, "Data", false},
		"another key":   {otherKey, "data", false},
	} {
		if got := serviceWith(t, c.key).Digest([]byte(c.data)) == first; got != c.same {
			t.Errorf("%s: same digest = %t, want %t", name, got, c.same)
		}
	}
}
