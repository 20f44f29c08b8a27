package pin

import (
	"fmt"
	"slices"
	"testing"
)

func TestTwoListsArePairedByNameInOrder(t *testing.T) {
	for _, c := range []struct{ a, b, want []string }{
		{nil, nil, nil},
		{nil, []string{"b", "a"}, []string{"a added", "b added"}},
		{[]string{"a"}, nil, []string{"a removed"}},
		// A name in both lists counts as changed until the caller has compared the two.
		{[]string{"c", "b"}, []string{"b", "a"}, []string{"a added", "b changed", "c removed"}},
	} {
		var got []string
		for _, p := range pairUp(c.a, c.b, func(name string) string { return name }) {
			got = append(got, fmt.Sprintf("%s %s", p.name, p.status()))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q and %q: got %q, want %q", c.a, c.b, got, c.want)
		}
	}
}
