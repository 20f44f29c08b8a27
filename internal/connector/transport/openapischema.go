package transport

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// schemaWriter converts OpenAPI schemas to one tool's JSON Schema. Each referenced schema is copied into $defs once, so
// recursive schemas work.
type schemaWriter struct {
	root any
	defs map[string]any
	// names holds the name in defs of each reference.
	names map[string]string
}

func newSchemaWriter(root any) *schemaWriter {
	return &schemaWriter{root: root, defs: map[string]any{}, names: map[string]string{}}
}

// untyped converts a part of a document to maps and slices.
func untyped(part any) (tree any) {
	encoded, _ := json.Marshal(part) // on error the result is nil, a schema that accepts anything
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	_ = decoder.Decode(&tree)
	return tree
}

func (w *schemaWriter) property(schema *openapi3.SchemaRef, description string) any {
	converted := w.convert(untyped(schema))
	if keywords, ok := converted.(map[string]any); ok && description != "" {
		keywords["description"] = description
	}
	return converted
}

func (w *schemaWriter) convert(schema any) any {
	if always, ok := schema.(bool); ok {
		return always
	}
	keywords, _ := schema.(map[string]any)
	out := map[string]any{}
	for _, keyword := range slices.Sorted(maps.Keys(keywords)) {
		switch value := keywords[keyword]; keyword {
		case "$ref":
			ref, _ := value.(string)
			out[keyword] = "#/$defs/" + w.define(ref)
		case "items", "not", "additionalProperties", "contains", "propertyNames", "if",
			"then", "else", "unevaluatedItems", "unevaluatedProperties", "contentSchema":
			out[keyword] = w.convert(value)
		case "allOf", "anyOf", "oneOf", "prefixItems":
			members, _ := value.([]any)
			converted := make([]any, len(members))
			for i, member := range members {
				converted[i] = w.convert(member)
			}
			out[keyword] = converted
		case "properties", "patternProperties", "dependentSchemas":
			members, _ := value.(map[string]any)
			converted := map[string]any{}
			for _, name := range slices.Sorted(maps.Keys(members)) {
				converted[name] = w.convert(members[name])
			}
			out[keyword] = converted
		case "nullable", "example", "xml", "externalDocs", "discriminator", "$defs", "$id", "$schema":
		default:
			if !strings.HasPrefix(keyword, "x-") {
				out[keyword] = value
			}
		}
	}
	modernize(keywords, out)
	return out
}

// modernize rewrites the keywords that mean something else in OpenAPI 3.0 than in JSON Schema.
func modernize(keywords, out map[string]any) {
	if kind, ok := out["type"].(string); ok && keywords["nullable"] == true {
		out["type"] = []string{kind, "null"}
	}
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if set, ok := out[exclusive].(bool); ok {
			delete(out, exclusive)
			if set && out[bound] != nil {
				out[exclusive] = out[bound]
				delete(out, bound)
			}
		}
	}
	if required, ok := out["required"].([]any); ok {
		// A read-only property is required only in responses.
		out["required"] = slices.DeleteFunc(slices.Clone(required), func(member any) bool {
			name, _ := member.(string)
			return descend(out, "properties", name, "readOnly") == true
		})
	}
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func (w *schemaWriter) define(ref string) string {
	if name, known := w.names[ref]; known {
		return name
	}
	pointer, _ := url.PathUnescape(strings.TrimPrefix(ref, "#/")) // the loader has resolved this reference, so it is valid
	steps := strings.Split(pointer, "/")
	for i, step := range steps {
		steps[i] = pointerEscapes.Replace(step)
	}
	name := notWord.ReplaceAllString(steps[len(steps)-1], "_")
	for name == "" || w.defs[name] != nil {
		name += "_"
	}
	w.names[ref], w.defs[name] = name, true
	w.defs[name] = w.convert(descend(w.root, steps...))
	return name
}

func descend(tree any, steps ...string) any {
	for _, step := range steps {
		switch node := tree.(type) {
		case map[string]any:
			tree = node[step]
		case []any:
			index, err := strconv.Atoi(step)
			if err != nil || index < 0 || index >= len(node) {
				return nil
			}
			tree = node[index]
		default:
			return nil
		}
	}
	return tree
}
