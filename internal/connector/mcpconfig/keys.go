package mcpconfig

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

var (
	keyName  = regexp.MustCompile(`(?i)auth|token|key|secret|passw|cookie|credential|(^|_)pat$`)
	keyValue = regexp.MustCompile(`^(?i:bearer|basic) |^(sk|pk|ghp|gho|xox.|github_pat|glpat)[-_]|://[^/\s]*:[^/\s]*@|^[\w+=-]{32,}$`)
	// keyFlag ends in the word, since --max-tokens and --key-file hold no key.
	keyFlag = regexp.MustCompile(`(?i)^--?[\w-]*(key|token|secret|password)(=.|$)`)
)

// LooksLikeKey reports whether a header or a variable belongs in a secret.
func LooksLikeKey(name, value string) bool {
	return len(value) >= 6 && (keyName.MatchString(name) || keyValue.MatchString(value))
}

// ExposedKey fails for a key in a place where no secret can stand in for it.
func (s Server) ExposedKey() error {
	if address, err := url.Parse(s.URL); err == nil {
		for name, values := range address.Query() {
			if LooksLikeKey(name, values[0]) {
				return errors.New("its url holds a key; move that to a header")
			}
		}
	}
	for _, arg := range strings.Fields(strings.Join(append([]string{s.Command}, s.Args...), " ")) {
		if keyFlag.MatchString(arg) || keyValue.MatchString(arg) && !strings.Contains(arg, "mcp") {
			return errors.New("its arguments hold a key, which any process could read; move that to env")
		}
	}
	return nil
}
