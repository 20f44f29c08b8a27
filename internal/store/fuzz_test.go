package store

import (
	"slices"
	"strings"
	"testing"
	"unicode"
)

func FuzzATitleIsFoundByItsOwnWords(f *testing.F) {
	f.Add(`Café "climbing" OR 北壁 a:* -b's ﬁx`)
	f.Add("\xf6ą")
	f.Fuzz(func(t *testing.T, title string) {
		if len(title) > 1000 {
			return
		}
		indexed := strings.Fields(issueTerms("ACME-1", title, ""))
		for _, term := range queryTerms(title) {
			// Anything else could be an operator to either engine.
			plain := !strings.ContainsFunc(term, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
			if !plain || !slices.Contains(indexed, term) {
				t.Errorf("the term %q is not among %q", term, indexed)
			}
		}
	})
}
