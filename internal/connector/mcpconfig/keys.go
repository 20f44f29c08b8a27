package mcpconfig

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/credential"
)

// minKeyLength is the length below which a variable's value may be part of another text by chance.
const minKeyLength = 6

// isKey reports whether a header, a variable or a parameter is to be stored as a secret.
func (s Server) isKey(name, value string) bool {
	return credential.Is(name, value) || s.holdsKey(value)
}

// holdsKey reports whether text got a value from a variable that holds a credential.
func (s Server) holdsKey(text string) bool {
	return slices.ContainsFunc(s.keys, func(key string) bool { return text == key || len(key) >= minKeyLength && strings.Contains(text, key) })
}
