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
	// keyFlag matches a flag whose name ends in a word such as key, and so not --max-tokens or --key-file.
	keyFlag = regexp.MustCompile(`(?i)^--?[\w-]*(key|token|secret|password)(=.|$)`)
	// namedKey matches a key that is written as a header, an assignment or a JSON field.
	namedKey = regexp.MustCompile(`(?i)(authorization|cookie|key|token|secret|password|pwd)"?(=|: ` +
		`*)"?[^\s"]{6}|\bbearer \S|authorization: *\S`)
	anyURL      = regexp.MustCompile(`\w+://.*`)
	urlPassword = regexp.MustCompile(`://[^/\s]*:[^/\s]*@`)
)

// LooksLikeKey reports whether a header or a variable belongs in a secret.
func LooksLikeKey(name, value string) bool {
	return len(value) >= 6 && (keyName.MatchString(name) || keyValue.MatchString(value) || namedKey.MatchString(value))
}

// ExposedKey returns an error if the URL or the arguments seem to hold a key, since those cannot refer to a stored secret.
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
	// A long package name can look like a key, so an argument that contains "mcp" is not taken for one.
	return keyFlag.MatchString(arg) || keyValue.MatchString(arg) && !strings.Contains(arg, "mcp")
}

// keyInURL reports whether a URL seems to hold a key. It does not use url.Parse, which an unescaped password can make fail.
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
