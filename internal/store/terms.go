package store

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/store/db"
)

const (
	maxTermRunes  = 40
	maxIssueTerms = 20_000
	maxQueryTerms = 20
	minPrefix     = 3
)

// IndexIssue adds an issue to the search index.
func (tx *Tx) IndexIssue(ctx context.Context, issue db.Issue) error {
	return tx.SaveIssueTerms(ctx, db.SaveIssueTermsParams{
		IssueID: issue.ID, CompanyID: issue.CompanyID, Number: issue.Number, Terms: issueTerms(issue.Identifier, issue.Title, issue.Description),
	})
}

// issueTerms returns the stems of an issue's words, and of the prefixes of its title's words.
func issueTerms(identifier, title, description string) string {
	terms, seen := map[string]bool{}, map[string]bool{}
	add := func(word string) {
		if !seen[word] {
			seen[word], terms[Stem(word)] = true, true
		}
	}
	for word := range words(title) {
		for end := minPrefix; end < len(word); end++ {
			add(string(word[:end]))
		}
	}
	for word := range words(identifier + " " + title + " " + description) {
		add(string(word))
		if len(terms) >= maxIssueTerms {
			break
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(terms)), " ")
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
		// The normalizer passes over the characters that follow a broken one at the end of a text.
		for _, r := range norm.NFKD.String(strings.ToValidUTF8(text, " ")) + " " {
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

// Stem returns the Snowball stem of an English word. Stored terms depend on it, so a change needs a migration like reindexIssues.
func Stem(word string) string { return english.Stem(word, true) }
