package control

import (
	"strings"
	"unicode"

	"github.com/belay/belay/internal/fault"
)

// CleanID trims an id that a person pasted, and makes it lower case.
func CleanID(id string) string { return strings.ToLower(strings.TrimSpace(id)) }

// Name validates a single-line field, such as a name or title, and returns it trimmed. It rejects text that is blank or
// contains control characters.
func Name(field, text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", fault.New(fault.Invalid, "%s is blank; give it some text", field)
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", fault.New(fault.Invalid, "%s must be one line with no control characters", field)
	}
	return text, nil
}
