package jsonx

import "github.com/danielgtaylor/huma/v2"

func init() {
	// Belay never sends null for an array, and some models cannot read a schema with two types.
	huma.DefaultArrayNullable = false
	// Without strict casing, a key "Status" would skip the validation of "status", but encoding/json would still decode it
	// into that field.
	huma.ValidateStrictCasing = true
}

// Inline returns a copy of schema with every $ref replaced by the schema that it refers to, since a language model is not
// shown the OpenAPI components. This terminates because Belay has no recursive schemas.
func Inline(registry huma.Registry, schema *huma.Schema) *huma.Schema {
	if schema == nil {
		return nil
	}
	inlined := *schema
	if schema.Ref != "" {
		inlined = *registry.SchemaFromRef(schema.Ref)
		if schema.Description != "" {
			inlined.Description = schema.Description
		}
	}
	inlined.Items = Inline(registry, inlined.Items)
	if additional, ok := inlined.AdditionalProperties.(*huma.Schema); ok {
		inlined.AdditionalProperties = Inline(registry, additional)
	}
	if properties := inlined.Properties; properties != nil {
		inlined.Properties = make(map[string]*huma.Schema, len(properties))
		for name, property := range properties {
			inlined.Properties[name] = Inline(registry, property)
		}
	}
	return &inlined
}
