package route_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/belay/belay/internal/route"
)

func TestAVersionHasADigestOfEachFieldWhateverTheSpacing(t *testing.T) {
	of := func(text string) route.Version { return route.VersionOf([]byte(text)) }
	tight := of(`{"a":{"b":[1,2]},"c":"x y","d":null}`)
	if spaced := of(" { \"c\" : \"x y\",\n\"d\": null , \"\\u0061\": { \"b\": [1, 2] } }\n"); len(tight) != 3 || !maps.Equal(tight, spaced) {
		t.Errorf("%s is not %s", spaced, tight)
	}
	if other := of(`{"a":{"b":[1,2]},"c":"xy","d":null}`); other["a"] != tight["a"] || other["c"] == tight["c"] {
		t.Errorf("%s should differ from %s in c alone", other, tight)
	}
	for _, whole := range []string{`[{"a":1}]`, `"text"`, ``, `{"a":`, `{"a":1,}`} {
		if fields := slices.Collect(maps.Keys(of(whole))); !slices.Equal(fields, []string{route.WholeValue}) {
			t.Errorf("%q has the fields %q", whole, fields)
		}
	}
	if got := of(`{}`).String(); got != route.NoVersion {
		t.Errorf("an empty object has the version %s", got)
	}
}
