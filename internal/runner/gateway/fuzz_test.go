package gateway

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/belay/belay/internal/jsonx"
)

func FuzzAPortableSchemaHasPlainNamesThatLeadBack(f *testing.F) {
	f.Add(`{"type":"object","properties":{"page[size]":{"minimum":1,"exclusiveMinimum":true},"page_size":{},"":{}},"required":["page[size]"]}`)
	f.Add(`{"$schema":"draft-04","properties":{"a":{"items":[{"required":true}],"additionalItems":false},"é":null}}`)
	plain := regexp.MustCompile(`^[\w.-]{1,64}$`)
	propertiesOf := func(object []byte) (names []string) {
		var top, properties schemaObject
		_ = json.Unmarshal(object, &top) // anything else has none
		_ = json.Unmarshal(top["properties"], &properties)
		return slices.Sorted(maps.Keys(properties))
	}
	f.Fuzz(func(t *testing.T, schema string) {
		if !json.Valid([]byte(schema)) {
			return
		}
		portable, trueNames := portableSchema([]byte(schema))
		arguments := map[string]int{}
		for i, name := range propertiesOf(portable) {
			arguments[name] = i
			if !plain.MatchString(name) {
				t.Errorf("%s has the property %q", portable, name)
			}
		}
		called := withTrueNames(jsonx.Bytes(arguments), trueNames)
		if got := propertiesOf([]byte(`{"properties":` + string(called) + "}")); !json.Valid(portable) ||
			!slices.Equal(got, propertiesOf([]byte(schema))) {
			t.Errorf("a call by %s has the arguments %q", portable, got)
		}
	})
}
