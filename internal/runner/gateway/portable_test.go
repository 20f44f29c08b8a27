package gateway

import (
	"fmt"
	"testing"
)

func TestAPortableSchemaSaysTheSameInWordsThatEveryVendorTakes(t *testing.T) {
	for _, test := range []struct{ schema, want, names string }{
		{`{"type":"object", "properties":{"b":{"maximum":9007199254740993},"a":{}}}`, "", "map[]"},
		{
			`{"properties":{"page[size]":{},"page_size":{"const":1},"$filter":{},"":{}},"required":["$filter","page_size"]}`,
			`{"properties":{"_2":{},"filter":{},"page_size":{"const":1},"page_size_2":{}},"required":["filter","page_size"]}`,
			"map[_2: filter:$filter page_size_2:page[size]]",
		},
		{
			`{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"required":{"required":true,"minimum":1,` +
				`"exclusiveMinimum":true,"exclusiveMaximum":false},"pair":{"items":[{},{}],"additionalItems":false,"default":{"required":true}}}}`,
			`{"properties":{"pair":{"default":{"required":true},"items":false,"prefixItems":[{},{}]},"required":{"exclusiveMinimum":1}}}`,
			"map[]",
		},
	} {
		got, names := portableSchema([]byte(test.schema))
		if test.want == "" {
			test.want = test.schema
		}
		if string(got) != test.want || fmt.Sprint(names) != test.names {
			t.Errorf("%s\nbecame %s, with %v", test.schema, got, names)
		}
	}
}
