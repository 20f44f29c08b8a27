package jsonx

import (
	"encoding/json"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/ptr"
)

// Clearable is a string field of a PATCH body with three states: omitted, set to a value, or cleared with null.
type Clearable struct {
	Given bool
	Value *string
}

// SetTo is a Clearable that sets the text, or clears the field if the text is empty.
func SetTo(text string) Clearable { return Clearable{Given: true, Value: ptr.NonZero(text)} }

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
	*c = SetTo(strings.TrimSpace(text))
	return err
}

// MarshalJSON writes the value; tag the field omitzero.
func (c Clearable) MarshalJSON() ([]byte, error) { return json.Marshal(c.Value) }

// Schema describes the field in OpenAPI.
func (Clearable) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Nullable: true, MaxLength: new(1024)}
}
