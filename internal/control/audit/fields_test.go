package audit

import (
	"reflect"
	"testing"

	"github.com/belay/belay/internal/jsonx"
)

func TestGivenNamesTheFieldsThatAPatchSets(t *testing.T) {
	type Shared struct {
		Model *string `json:"model,omitempty"`
	}
	type patch struct {
		Shared
		Enabled  *bool           `json:"enabled,omitempty"`
		Manager  jsonx.Clearable `json:"manager,omitzero"`
		Skipped  string          `json:"-"`
		Untagged string
	}
	for name, c := range map[string]struct {
		patch patch
		want  []string
	}{
		"nothing":                  {patch{}, []string{}},
		"a field set to false":     {patch{Enabled: new(false)}, []string{"enabled"}},
		"a field that is cleared":  {patch{Manager: jsonx.SetTo("")}, []string{"manager"}},
		"an embedded field":        {patch{Shared: Shared{Model: new("")}, Enabled: new(true)}, []string{"model", "enabled"}},
		"fields with no JSON name": {patch{Skipped: "x", Untagged: "y"}, []string{}},
	} {
		if got := SetFieldNames(c.patch); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, got, c.want)
		}
	}
}
