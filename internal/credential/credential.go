// Package credential tells credentials from ordinary settings, by their names and their forms. Importing, exporting and masking all ask
// it, so that they agree.
package credential

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// plainChoice matches the values that choose a behaviour, whatever their setting is called.
	plainChoice = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|0|1|none|null|auto|default|enabled|disabled|required|optional|` +
		`oauth2?|oidc|basic|bearer|jwt|token|api[_-]?key)$`)
	// filePath matches less than anyPath does, since a key in base64 may start with a slash.
	filePath = regexp.MustCompile(`^(~|\.\.?)/|^/.*\.\w{1,5}$|^/(home|Users|etc|run|var|opt|srv|tmp)/|^[\w./-]+\.(json|pem|ya?ml)$`)
	anyPath  = regexp.MustCompile(`^(~|\.\.?)?/`)

	flagName = regexp.MustCompile(`^--?[A-Za-z][\w.-]*$`)
	// shortFlags often stand for a token, a key or a password, and as often for a transport or a port.
	shortFlags  = []string{"-t", "-k", "-p"}
	mixedWord   = regexp.MustCompile(`^[^\s/:]*([A-Za-z]\d+[A-Za-z]|[A-Za-z]\d{3}|\d{3}[A-Za-z])[^\s/:]*$`)
	wordsOfName = regexp.MustCompile(`^\w+([_-]\w+)+$`)
)

// Is reports whether a variable, a setting, a header or a parameter seems to hold a credential. name may be empty.
func Is(name, value string) bool {
	switch value = strings.TrimSpace(value); {
	case value == "" || plainChoice.MatchString(value):
		return false
	case isMarked(value):
		return true
	case IsName(name):
		return !filePath.MatchString(value)
	}
	return !namesIdentifier(name) && !anyPath.MatchString(value) && holdsRandomWord(value)
}

// InArgument reports whether the argument at a position of a command line seems to hold a credential.
func InArgument(args []string, at int) bool {
	arg := args[at]
	if flagName.MatchString(arg) {
		return false
	}
	if flag, value, joined := strings.Cut(arg, "="); joined && flagName.MatchString(flag) {
		return isValueOf(flag, value)
	}
	if at > 0 && flagName.MatchString(args[at-1]) {
		return isValueOf(args[at-1], arg)
	}
	return Is("", arg)
}

func isValueOf(flag, value string) bool {
	return Is(flag, value) ||
		slices.Contains(shortFlags, flag) && (mixedWord.MatchString(value) || wordsOfName.MatchString(value) && IsName(value))
}
