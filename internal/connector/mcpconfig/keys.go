package mcpconfig

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const minKeyLength = 6

var (
	keyName  = regexp.MustCompile(`(?i)auth|token|key|secret|passw|cookie|credential|headers|(^|[_-])(pat|pass|pwd)$`)
	keyValue = regexp.MustCompile(`^(?i:bearer|basic) |^(sk|pk|ghp|gho|xox.|github_pat|glpat)[-_]|://[^/\s]*:[^/\s]*@|^[\w+=-]{32,}$`)
	// keyFlag matches a flag whose name ends in key, token, secret or password. It does not match --max-tokens or --key-file.
	keyFlag = regexp.MustCompile(`(?i)^--?[\w-]*(key|token|secret|password)(=.|$)`)
	// namedKey matches a key that is written as a header, an assignment or a JSON field.
	namedKey = regexp.MustCompile(`(?i)(authorization|cookie|key|token|secret|password|pwd)"?(=|: ` +
		`*)"?[^\s"]{6}|\bbearer \S|authorization: *\S`)
	anyURL      = regexp.MustCompile(`\w+://.*`)
	urlPassword = regexp.MustCompile(`://[^/\s]*:[^/\s]*@`)
)

// LooksLikeKey reports whether a header or an environment variable seems to hold a credential, and so should be stored as a secret.
func LooksLikeKey(name, value string) bool {
	return len(value) >= minKeyLength && (keyName.MatchString(name) || keyValue.MatchString(value) || namedKey.MatchString(value))
}

// keysInArguments returns the positions of the arguments that seem to hold a credential.
func (s Server) keysInArguments(args []string) (found []int) {
	for i, arg := range args {
		isFlag := strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=")
		afterFlag := i > 0 && !strings.Contains(args[i-1], "=") && keyFlag.MatchString(args[i-1])
		if !isFlag && (afterFlag || namedKey.MatchString(arg) || keyInArgument(arg) || s.holdsKey(arg)) {
			found = append(found, i)
		}
	}
	return found
}

// holdsKey reports whether text got a value from a variable whose name suggests a credential.
func (s Server) holdsKey(text string) bool {
	return slices.ContainsFunc(s.keys, func(key string) bool { return len(key) >= minKeyLength && strings.Contains(text, key) })
}

func keyInArgument(arg string) bool {
	if address := anyURL.FindString(arg); address != "" && keyInURL(address) {
		return true
	}
	// A long package name can look like a key, so an argument that contains "mcp" is not treated as a key value.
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
