package gateway

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/jsonx"
)

// Anthropic's API takes only schemas of JSON Schema 2020-12 whose top-level properties have plain names. Claude
// Code drops any other tool without a word.

const maxPropertyBytes = 64

var oddCharacters = regexp.MustCompile(`[^a-zA-Z0-9_.-]+`)

// schemaObject is a schema's keywords.
type schemaObject map[string]json.RawMessage

// portableSchema rewrites an object's schema for that API. It also returns the true name of each property that it renamed. The
// server checks a call against the true schema.
func portableSchema(schema json.RawMessage) (_ json.RawMessage, trueNames map[string]string) {
	var top, properties schemaObject
	if json.Unmarshal(modernize(schema), &top) != nil {
		return schema, nil
	}
	_ = json.Unmarshal(top["properties"], &properties) // there may be none
	var required []string
	_ = json.Unmarshal(top["required"], &required)
	trueNames = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if name != "" && len(name) <= maxPropertyBytes && !oddCharacters.MatchString(name) {
			continue
		}
		plain := plainName(name, properties)
		properties[plain], trueNames[plain] = properties[name], name
		delete(properties, name)
		if at := slices.Index(required, name); at >= 0 {
			required[at] = plain
			top["required"] = jsonx.Bytes(required)
		}
		top["properties"] = jsonx.Bytes(properties)
	}
	if len(trueNames) == 0 {
		return modernize(schema), nil
	}
	return jsonx.Bytes(top), trueNames
}

// plainName turns page[size] into page_size, or into a numbered form of that if the name is taken.
func plainName(name string, taken schemaObject) string {
	base := strings.Trim(oddCharacters.ReplaceAllString(name, "_"), "_")
	base = base[:min(len(base), maxPropertyBytes-8)]
	plain := base
	for n := 2; plain == "" || taken[plain] != nil; n++ {
		plain = base + "_" + strconv.Itoa(n)
	}
	return plain
}

// modernize converts the keywords of drafts 4 to 7 that 2020-12 refuses. A schema with none is returned as it is.
func modernize(schema json.RawMessage) json.RawMessage {
	var list []json.RawMessage
	if json.Unmarshal(schema, &list) == nil {
		before := slices.Clone(list)
		for i := range list {
			list[i] = modernize(list[i])
		}
		if slices.EqualFunc(before, list, sameJSON) {
			return schema
		}
		return jsonx.Bytes(list)
	}
	var keywords schemaObject
	if json.Unmarshal(schema, &keywords) != nil {
		return schema
	}
	before := maps.Clone(keywords)
	keywords.replaceOldKeywords()
	for name, value := range keywords {
		switch name {
		case "items", "prefixItems", "additionalProperties", "not", "allOf", "anyOf", "oneOf", "if", "then", "else", "contains":
			keywords[name] = modernize(value)
		case "properties", "patternProperties", "definitions", "$defs":
			keywords[name] = modernizeEach(value)
		}
	}
	if maps.EqualFunc(before, keywords, sameJSON) {
		return schema
	}
	return jsonx.Bytes(keywords)
}

func modernizeEach(named json.RawMessage) json.RawMessage {
	var schemas schemaObject
	_ = json.Unmarshal(named, &schemas) // anything else has no schemas in it
	before := maps.Clone(schemas)
	for name, schema := range schemas {
		schemas[name] = modernize(schema)
	}
	if maps.EqualFunc(before, schemas, sameJSON) {
		return named
	}
	return jsonx.Bytes(schemas)
}

func (s schemaObject) replaceOldKeywords() {
	isBool := func(name string) bool { return string(s[name]) == "true" || string(s[name]) == "false" }
	if strings.Contains(string(s["$schema"]), "draft-0") {
		delete(s, "$schema")
		delete(s, "id")
	}
	if isBool("required") {
		delete(s, "required")
	}
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if string(s[exclusive]) == "true" && s[bound] != nil {
			s[exclusive] = s[bound]
			delete(s, bound)
		} else if isBool(exclusive) {
			delete(s, exclusive)
		}
	}
	if strings.HasPrefix(string(s["items"]), "[") {
		s["prefixItems"] = s["items"]
		delete(s, "items")
		if rest := s["additionalItems"]; rest != nil {
			s["items"] = rest
			delete(s, "additionalItems")
		}
	}
}

func sameJSON(a, b json.RawMessage) bool { return string(a) == string(b) }

// withTrueNames undoes portableSchema's renaming in a call's arguments.
func withTrueNames(arguments json.RawMessage, trueNames map[string]string) json.RawMessage {
	var fields map[string]json.RawMessage
	if len(trueNames) == 0 || json.Unmarshal(arguments, &fields) != nil {
		return arguments
	}
	for plain, name := range trueNames {
		if value, given := fields[plain]; given {
			delete(fields, plain)
			fields[name] = value
		}
	}
	return jsonx.Bytes(fields)
}
