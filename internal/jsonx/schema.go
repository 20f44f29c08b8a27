package jsonx

import "github.com/danielgtaylor/huma/v2"

func init() {
	// Belay never sends null for an array, and some models cannot read a schema with two types.
	huma.DefaultArrayNullable = false
	// Otherwise "Status" would pass unchecked beside "status", and the decoder would take its value.
	huma.ValidateStrictCasing = true
}

// Inline returns a copy of schema with every reference replaced by what it refers to,
// since a model sees no components. Belay has no recursive schemas.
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
