package mcpconfig

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	keyName  = regexp.MustCompile(`(?i)auth|token|key|secret|passw|cookie|credential|headers|(^|[_-])(pat|pass|pwd)$`)
	keyValue = regexp.MustCompile(`^(?i:bearer|basic) |^(sk|pk|ghp|gho|xox.|github_pat|glpat)[-_]|://[^/\s]*:[^/\s]*@|^[\w+=-]{32,}$`)
	// keyFlag ends in the word, since --max-tokens and --key-file hold no key.
	keyFlag = regexp.MustCompile(`(?i)^--?[\w-]*(key|token|secret|password)(=.|$)`)
	// namedKey is a header, an assignment or a JSON field.
	namedKey = regexp.MustCompile(`(?i)(authorization|cookie|key|token|secret|password|pwd)"?(=|: ` +
		`*)"?[^\s"]{6}|\bbearer \S|authorization: *\S`)
	anyURL      = regexp.MustCompile(`\w+://.*`)
	urlPassword = regexp.MustCompile(`://[^/\s]*:[^/\s]*@`)
)

// LooksLikeKey reports whether a header or a variable belongs in a secret.
func LooksLikeKey(name, value string) bool {
	return len(value) >= 6 && (keyName.MatchString(name) || keyValue.MatchString(value) || namedKey.MatchString(value))
}

// ExposedKey fails for a key in a place where no secret can stand in for it.
func (s Server) ExposedKey() error {
	if keyInURL(s.URL) {
		return errors.New("its url holds a key; move that to a header, or if it is none use `belay connection add`")
	}
	line := strings.Join(append([]string{s.Command}, s.Args...), " ")
	if namedKey.MatchString(line) || slices.ContainsFunc(strings.Fields(line), keyInArgument) {
		return errors.New("its arguments hold a key, which any process could read; move that to env, or if it is none use `belay connector add`")
	}
	return nil
}

func keyInArgument(arg string) bool {
	if address := anyURL.FindString(arg); address != "" && keyInURL(address) {
		return true
	}
	// A package's name can be as long as a key.
	return keyFlag.MatchString(arg) || keyValue.MatchString(arg) && !strings.Contains(arg, "mcp")
}

// keyInURL reads the text itself, since a password need not leave it a valid URL.
func keyInURL(address string) bool {
	path, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(query) // it returns the pairs that it can read
	for name := range values {
		if LooksLikeKey(name, values.Get(name)) {
			return true
		}
	}
	return slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool {
		return keyValue.MatchString(part) && strings.ContainsAny(part, "0123456789")
	}) || urlPassword.MatchString(address)
}
