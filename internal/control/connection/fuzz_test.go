package connection

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzAGlobMatchesAsItsRegularExpressionDoes(f *testing.F) {
	f.Add("shop__*_a*a", "shop__buy_aa")
	f.Add("**", "")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		expression, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + `$`)
		if err == nil && utf8.ValidString(name) && matchGlob(pattern, name) != expression.MatchString(name) {
			t.Errorf("got %v, unlike %s", matchGlob(pattern, name), expression)
		}
	})
}
