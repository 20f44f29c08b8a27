package openapi

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// converter turns a document's schemas into JSON Schema. A referenced schema is converted once, and goes into the $defs of
// each tool that needs it, so recursive schemas work.
type converter struct {
	*document
	definitions map[string]*definition
	names       map[string]bool
}

// definition is a referenced schema.
type definition struct {
	ref, name string
	// schema, uses and err are set on first use.
	schema json.RawMessage
	uses   []*definition
	err    error
}

var (
	notWord    = regexp.MustCompile(`[^A-Za-z0-9]+`)
	jsonTypes  = []string{"string", "number", "integer", "boolean", "array", "object", "null"}
	anyValue   = json.RawMessage(`{"description":"Its schema is left out for its size"}`)
	fileSchema = json.RawMessage(`{"type":"object","properties":{` +
		`"workspaceFile":{"type":"string","description":"A file, from the root of your workspace"},` +
		`"filename":{"type":"string"},"contentType":{"type":"string"}},"required":["workspaceFile"],"additionalProperties":false}`)
)

// convert returns a schema as JSON Schema, and adds the definitions that it refers to to uses.
func (c *converter) convert(schema any, uses *[]*definition) any {
	if always, ok := schema.(bool); ok {
		return always
	}
	keywords, out := asNode(schema), map[string]any{}
	if isFile(keywords) {
		out["anyOf"] = []any{fileSchema, map[string]string{"type": "string", "description": "The file's text"}}
		if description := keywords.text("description"); description != "" {
			out["description"] = description
		}
		return out
	}
	for _, keyword := range slices.Sorted(maps.Keys(keywords)) {
		switch value := keywords[keyword]; keyword {
		case "$ref":
			used := c.definitionOf(keywords.text(keyword))
			out[keyword], *uses = "#/$defs/"+used.name, append(*uses, used)
		case "items", "not", "additionalProperties", "contains", "propertyNames", "if",
			"then", "else", "unevaluatedItems", "unevaluatedProperties", "contentSchema":
			out[keyword] = c.convert(value, uses)
		case "allOf", "anyOf", "oneOf", "prefixItems":
			var converted []any
			for _, member := range keywords.list(keyword) {
				converted = append(converted, c.convert(member, uses))
			}
			if converted != nil {
				out[keyword] = converted
			}
		case "properties", "patternProperties", "dependentSchemas":
			members, converted := keywords.object(keyword), map[string]any{}
			for _, name := range slices.Sorted(maps.Keys(members)) {
				converted[name] = c.convert(members[name], uses)
			}
			out[keyword] = converted
		case "required", "enum", "examples":
			if items := keywords.list(keyword); items != nil {
				out[keyword] = items
			}
		case "type":
			if keywords.list(keyword) != nil || slices.Contains(jsonTypes, keywords.text(keyword)) {
				out[keyword] = value
			}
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

// isFile reports whether a schema stands for a file's bytes.
func isFile(schema node) bool {
	return schema.text("format") == "binary" || schema.text("type") == "file" ||
		schema.text("contentMediaType") != "" && schema["contentEncoding"] == nil && encodingOf(schema.text("contentMediaType")) == asBytes
}

// modernize rewrites the keywords that mean something else in OpenAPI 3.0 than in JSON Schema.
func modernize(keywords, out node) {
	if kind := out.text("type"); kind != "" && keywords.flag("nullable") {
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
	if required := out.list("required"); required != nil {
		// A read-only property is required only in responses.
		out["required"] = slices.DeleteFunc(slices.Clone(required), func(member any) bool {
			name, _ := member.(string)
			return out.object("properties").object(name).flag("readOnly")
		})
	}
}

func (c *converter) definitionOf(ref string) *definition {
	if c.definitions[ref] == nil {
		steps := stepsOf(ref)
		name := notWord.ReplaceAllString(steps[len(steps)-1], "_")
		for name == "" || c.names[name] {
			name += "_"
		}
		c.definitions[ref], c.names[name] = &definition{ref: ref, name: name}, true
	}
	return c.definitions[ref]
}

// collect returns the $defs of a tool that uses these definitions, nearest first. Those past the budget, in bytes, accept any value.
func (c *converter) collect(uses []*definition, budget int) (map[string]json.RawMessage, error) {
	collected := map[string]json.RawMessage{}
	for queue := slices.Clone(uses); len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if collected[next.name] != nil {
			continue
		}
		if next.schema == nil && next.err == nil {
			var schema any
			if schema, next.err = c.lookup(next.ref); next.err == nil {
				next.schema, next.err = json.Marshal(c.convert(schema, &next.uses))
			}
		}
		if next.err != nil {
			return nil, next.err
		}
		collected[next.name] = anyValue
		if len(next.schema) <= budget {
			collected[next.name], budget, queue = next.schema, budget-len(next.schema), append(queue, next.uses...)
		}
	}
	return collected, nil
}

// flatten returns a schema's own keywords, with the properties and the required names of those that it is made of.
func (d *document) flatten(schema any) (own, properties node, required []any) {
	own, _ = d.follow(schema) // the tool's schema reports a wrong reference
	properties = node{}
	var add func(part any, always bool, depth int)
	add = func(part any, always bool, depth int) {
		keywords, _ := d.follow(part)
		for name, property := range keywords.object("properties") {
			if properties[name] == nil {
				properties[name] = property
			}
		}
		if always {
			required = append(required, keywords.list("required")...)
		}
		for _, keyword := range []string{"allOf", "oneOf", "anyOf"} {
			for _, member := range keywords.list(keyword) {
				if depth < 3 {
					add(member, always && keyword == "allOf", depth+1)
				}
			}
		}
	}
	add(schema, true, 0)
	return own, properties, required
}

// presetOf returns the value that a schema gives by itself, and whether it allows no other.
func presetOf(schema node) (value any, fixed bool) {
	if values := schema.list("enum"); len(values) == 1 {
		return values[0], true
	}
	if schema["const"] != nil {
		return schema["const"], true
	}
	return schema["default"], false
}

// described returns a converted schema with the description, if that is not empty.
func described(converted any, description string) any {
	if keywords := asNode(converted); keywords != nil && description != "" {
		keywords["description"] = description
	}
	return converted
}
