package team

import (
	"slices"
	"testing"
)

func TestEachLiveThingIsPairedWithAtMostOneEntry(t *testing.T) {
	firstLetter := func(thing string) string { return thing[:1] }
	for name, c := range map[string]struct{ wanted, have, pairs, left []string }{
		"in the file's order": {[]string{"b", "a"}, []string{"a1", "b1"}, []string{"b1", "a1"}, nil},
		"a new entry":         {[]string{"a"}, nil, []string{""}, nil},
		"not in the file":     {[]string{"a"}, []string{"a1", "a2", "b1"}, []string{"a1"}, []string{"a2", "b1"}},
		"a repeated key":      {[]string{"a", "a", "a"}, []string{"a1", "a2"}, []string{"a1", "a2", ""}, nil},
	} {
		if pairs, left := matchByKey(c.wanted, c.have, firstLetter); !slices.Equal(pairs, c.pairs) || !slices.Equal(left, c.left) {
			t.Errorf("%s: got %q and %q, want %q and %q", name, pairs, left, c.pairs, c.left)
		}
	}
}
