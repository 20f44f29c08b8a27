// Package voice speaks Twilio's protocol: it places a call, writes TwiML and checks a callback's signature. It knows no database.
package voice

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/fault"
)

var e164 = regexp.MustCompile(`^\+[1-9][0-9]{6,14}$`)

// ParseNumber converts a phone number as people write it, such as "+44 (0)20 7946-0000" or "0044 20 7946 0000", to E.164. It
// does not guess a missing country code. Its error does not repeat the number.
func ParseNumber(typed string) (string, error) {
	number := strings.Map(func(r rune) rune {
		// Address books copy a number with invisible direction marks around it.
		if unicode.IsSpace(r) || unicode.In(r, unicode.Pd, unicode.Cf) || strings.ContainsRune("()./", r) {
			return -1
		}
		return r
	}, strings.Replace(typed, "(0)", "", 1))
	number = strings.TrimPrefix(number, "tel:")
	if rest, found := strings.CutPrefix(number, "00"); found {
		number = "+" + rest
	}
	if !e164.MatchString(number) {
		return "", fault.New(fault.Invalid, "a phone number needs its country code and no extension, as in +1 202 555 0123")
	}
	return number, nil
}
