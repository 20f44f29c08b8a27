package control

import (
	"encoding/json"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

// Nullable is nil for the empty string.
func Nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// Text is the empty string for nil.
func Text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// Time is a stored time.
func Time(millis int64) time.Time { return time.UnixMilli(millis).UTC() }

// OptionalTime is nil for a time that has not come.
func OptionalTime(millis int64) *time.Time {
	if millis == 0 {
		return nil
	}
	return new(Time(millis))
}

// CleanID is an id as people paste it, made exact.
func CleanID(id string) string { return strings.ToLower(strings.TrimSpace(id)) }

// Name trims a one-line text, and refuses one that is blank or holds control characters.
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

// Storable makes text from a process safe for a text column.
func Storable(text string) string {
	return wire.Storable(text)
}

// Clip shortens text to at most limit bytes and an ellipsis, at a character's boundary.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}

// Set copies a field of a patch, if it was given.
func Set[T any](to *T, from *T) {
	if from != nil {
		*to = *from
	}
}

// Clearable is a text field of a patch that is left out, set, or cleared with null.
type Clearable struct {
	Given bool
	Value *string
}

// To is a Clearable that sets the text, or clears the field if the text is empty.
func To(text string) Clearable { return Clearable{Given: true, Value: Nullable(text)} }

// Apply copies the value, if one was given.
func (c Clearable) Apply(to **string) {
	if c.Given {
		*to = c.Value
	}
}

// UnmarshalJSON reads the empty string as null.
func (c *Clearable) UnmarshalJSON(data []byte) error {
	var text string
	err := json.Unmarshal(data, &text)
	*c = To(strings.TrimSpace(text))
	return err
}

// MarshalJSON writes the value; tag the field omitzero.
func (c Clearable) MarshalJSON() ([]byte, error) { return json.Marshal(c.Value) }

// Schema describes the field in OpenAPI.
func (Clearable) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Nullable: true, MaxLength: new(1024)}
}

// Fence quotes text as Markdown, so that nothing in it can end the fence and pass for Belay's own words.
func Fence(text string) string {
	longest, streak := 2, 0
	for _, c := range text {
		if streak++; c != '`' {
			streak = 0
		}
		longest = max(longest, streak)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}
