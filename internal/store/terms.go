package store

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/store/db"
)

const (
	maxTermRunes  = 40
	maxIssueTerms = 20_000
	maxQueryTerms = 20
	minPrefix     = 3
)

// IndexIssue adds an issue to the search index. It indexes the words of the issue's identifier, title and description, and
// also the prefixes of the title's words.
func (tx *Tx) IndexIssue(ctx context.Context, issue db.Issue) error {
	terms := map[string]bool{}
	for word := range words(issue.Title) {
		for end := minPrefix; end < len(word); end++ {
			terms[Stem(string(word[:end]))] = true
		}
	}
	for word := range words(issue.Identifier + " " + issue.Title + " " + issue.Description) {
		terms[Stem(string(word))] = true
		if len(terms) >= maxIssueTerms {
			break
		}
	}
	return tx.SaveIssueTerms(ctx, db.SaveIssueTermsParams{
		IssueID: issue.ID, CompanyID: issue.CompanyID, Number: issue.Number, Terms: strings.Join(slices.Sorted(maps.Keys(terms)), " "),
	})
}

func queryTerms(text string) []string {
	var terms []string
	for word := range words(text) {
		if term := Stem(string(word)); len(terms) < maxQueryTerms && !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	return terms
}

// words yields runs of letters and digits, in lower case and without accents. In scripts that are written without spaces,
// each character is a word. The slice is reused for the next word.
func words(text string) iter.Seq[[]rune] {
	return func(yield func([]rune) bool) {
		var word []rune
		for _, r := range norm.NFKD.String(text) + " " {
			alone := unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) && unicode.IsLetter(r)
			if unicode.IsMark(r) {
				continue
			}
			if !alone && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
				if len(word) < maxTermRunes {
					word = append(word, unicode.ToLower(r))
				}
				continue
			}
			if len(word) > 0 && !yield(word) || alone && !yield([]rune{r}) {
				return
			}
			word = word[:0]
		}
	}
}

// Stem removes the usual endings from a lower-case English word. It is crude, but both the index and the query use it, so
// they agree. Stored terms depend on it: changing it needs a migration.
func Stem(word string) string {
	if base, ok := strings.CutSuffix(word, "ies"); ok && len(base) > 2 {
		return base + "y"
	}
	for _, suffix := range []string{"s", "ing", "ed", "e"} {
		if base, ok := strings.CutSuffix(word, suffix); ok && len(base) > 2 && (suffix != "s" || !strings.HasSuffix(base, "s")) {
			word = base
		}
	}
	return word
}
