package highlight

import (
	"strings"
	"testing"
)

func FuzzLinesAreEqualWithoutTheirChangedWords(f *testing.F) {
	f.Add("tie the knot(é, 1)", "tie a knot(é, 2);")
	f.Fuzz(func(t *testing.T, old, now string) {
		// It also drops white space, which is marked with the changed words around it.
		without := func(line string, spans []Span) (rest string) {
			var done int
			for _, span := range spans {
				rest, done = rest+line[done:span.Start], span.End
			}
			return strings.Join(strings.Fields(rest+line[done:]), "")
		}
		removed, added := ChangedWords(old, now)
		if a, b := without(old, removed), without(now, added); len(removed)+len(added) > 0 && a != b {
			t.Errorf("%q and %q are left", a, b)
		}
	})
}
