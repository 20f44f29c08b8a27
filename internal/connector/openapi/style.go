package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/belay/belay/internal/jsonx"
)

// field says how a named value is written: a parameter, or a member of a form.
type field struct {
	name, style string
	explode     bool
	// asJSON is true if the document describes the value by that media type.
	asJSON       bool
	keepReserved bool
}

// pair is a name, and a value that is escaped for its place.
type pair struct{ name, value string }

// escaper escapes one piece of a value. The style's separators go between the pieces.
type escaper func(string) string

var delimiters = map[string]string{
	openapi3.SerializationSpaceDelimited: " ", openapi3.SerializationPipeDelimited: "|", styleTabDelimited: "\t",
}

// fieldOf reads the style of a parameter or of a form's encoding.
func fieldOf(name string, in place, declared node) (field, error) {
	parameter := openapi3.Parameter{In: string(in), Style: declared.text("style")}
	if explode, given := declared["explode"].(bool); given {
		parameter.Explode = &explode
	} else if parameter.Style != "" {
		parameter.Explode = new(parameter.Style == openapi3.SerializationForm)
	}
	method, err := parameter.SerializationMethod()
	if err != nil {
		return field{}, fmt.Errorf("its parameter %.100q is in %.20q, which is no part of a request", name, in)
	}
	return field{name: name, style: method.Style, explode: method.Explode, keepReserved: declared.flag("allowReserved")}, nil
}

func unescaped(text string) string { return text }

func escapeAll(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// reserved restores the reserved characters that cannot end or split a query's value.
var reserved = func() *strings.Replacer {
	var pairs []string
	for _, character := range strings.Split(":/?@!$'()*,", "") {
		pairs = append(pairs, url.QueryEscape(character), character)
	}
	return strings.NewReplacer(pairs...)
}()

func (f field) escapeQuery(text string) string {
	if f.keepReserved {
		return reserved.Replace(escapeAll(text))
	}
	return escapeAll(text)
}

// textOf returns a string as it is, null as nothing, and anything else as JSON.
func textOf(value any) string {
	if text, ok := value.(string); ok || value == nil {
		return text
	}
	return jsonx.Encode(value)
}

// pieces returns a value's escaped parts: itself, its items, or its names and members.
func (f field) pieces(value any, escape escaper) (pieces []string) {
	if f.asJSON {
		return []string{escape(jsonx.Encode(value))}
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			pieces = append(pieces, escape(textOf(item)))
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if f.explode {
				pieces = append(pieces, escape(name)+"="+escape(textOf(value[name])))
			} else {
				pieces = append(pieces, escape(name), escape(textOf(value[name])))
			}
		}
	default:
		pieces = append(pieces, escape(textOf(value)))
	}
	return pieces
}

// joined writes a value for a path or a header.
func (f field) joined(value any, escape escaper) string {
	var prefix string
	separator := ","
	switch f.style {
	case openapi3.SerializationLabel:
		if prefix = "."; f.explode {
			separator = prefix
		}
	case openapi3.SerializationMatrix:
		if prefix = ";" + escape(f.name) + "="; f.explode && asNode(value) != nil {
			prefix = ";"
		}
		if f.explode {
			separator = prefix
		}
	}
	return prefix + strings.Join(f.pieces(value, escape), separator)
}

// pairs writes a value for a query, a cookie or a form.
func (f field) pairs(value any, escape escaper) (pairs []pair) {
	items, isArray := value.([]any)
	members := asNode(value)
	switch {
	case !f.asJSON && (f.style == openapi3.SerializationDeepObject || slices.ContainsFunc(items, isNested)):
		return bracketed(f.name, value, escape)
	case f.asJSON || !f.explode || !isArray && members == nil:
		return []pair{{f.name, strings.Join(f.pieces(value, escape), cmp.Or(escape(delimiters[f.style]), ","))}}
	}
	for _, item := range items {
		pairs = append(pairs, pair{f.name, escape(textOf(item))})
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		member := field{name: name, explode: true}
		if asNode(members[name]) != nil {
			member.style = openapi3.SerializationDeepObject
		}
		pairs = append(pairs, member.pairs(members[name], escape)...)
	}
	return pairs
}

// bracketed writes nested values as items[0][price]. An empty array is its bare name, which is how such APIs clear a field.
func bracketed(name string, value any, escape escaper) (pairs []pair) {
	if !isNested(value) {
		return []pair{{name, escape(textOf(value))}}
	}
	items, _ := value.([]any)
	for i, item := range items {
		pairs = append(pairs, bracketed(name+"["+strconv.Itoa(i)+"]", item, escape)...)
	}
	members := asNode(value)
	for _, key := range slices.Sorted(maps.Keys(members)) {
		pairs = append(pairs, bracketed(name+"["+key+"]", members[key], escape)...)
	}
	if pairs == nil && members == nil {
		return []pair{{name, ""}}
	}
	return pairs
}

func isNested(value any) bool {
	_, isArray := value.([]any)
	return isArray || asNode(value) != nil
}

func encodePairs(pairs []pair, separator string) string {
	encoded := make([]string, len(pairs))
	for i, p := range pairs {
		encoded[i] = escapeAll(p.name) + "=" + p.value
	}
	return strings.Join(encoded, separator)
}
