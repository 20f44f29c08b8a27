package connection

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/jsonx"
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

func FuzzARuleSeesItsArgumentWhateverSurroundsIt(f *testing.F) {
	f.Add("message.to", `"pat@other.invalid"`, `{"message":{"TO":["sam@example.com",null]},"to":1}`, uint8(0))
	f.Add("amount", `12345678901234567891`, `[{"amount":1e400}]`, uint8(0b10))
	f.Add("a.b.c", `true`, `"text"`, uint8(0b1010))
	f.Add("filter.name", `"\u002eenv"`, `{}`, uint8(0b01))
	f.Fuzz(func(t *testing.T, argument, value, other string, shape uint8) {
		path := strings.Split(argument, ".")
		token, err := jsontext.NewDecoder(strings.NewReader(value)).ReadToken()
		if err != nil || strings.ContainsRune("n[{", rune(token.Kind())) || slices.Contains(path, "") || !utf8.ValidString(argument) {
			return
		}
		// Two bits for each step say whether it shares a key with the step before, and whether its value is in an array.
		placed, dotted := value, false
		for len(path) > 0 {
			at := len(path) - 1
			if shape&1 != 0 && at > 0 {
				at, dotted = at-1, true
			}
			if shape&2 != 0 {
				placed = "[null," + placed + "]"
			}
			placed = "{" + jsonx.Encode(strings.Join(path[at:], ".")) + ":" + placed + "}"
			path, shape = path[:at], shape>>2
		}
		among := "[" + other + "," + placed + "]"
		if !json.Valid([]byte(value)) || !json.Valid([]byte(other)) || jsonx.Check("arguments", []byte(among)) != nil {
			return
		}
		exactly := "^" + regexp.QuoteMeta(token.String()) + "$"
		for _, c := range []struct {
			rule      Rule
			arguments string
			applies   bool
		}{
			{Rule{Argument: argument, Matches: exactly}, among, true},
			{Rule{Argument: strings.Split(argument, ".")[0], Matches: exactly}, among, true},
			{Rule{Matches: exactly}, among, true},
			{Rule{Argument: argument, Unless: exactly}, placed, dotted},
			{Rule{Argument: argument, Unless: exactly + "x"}, among, true},
			{Rule{Argument: argument + ".below"}, placed, false},
		} {
			found, err := applyingRules([]Rule{c.rule}, "send", "mail__send", []byte(c.arguments))
			if err != nil || (len(found) > 0) != c.applies {
				t.Errorf("%+v on %s gives %v, %v", c.rule, c.arguments, found, err)
			}
		}
	})
}
