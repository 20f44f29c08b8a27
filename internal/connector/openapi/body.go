package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

const (
	mediaJSON      = "application/json"
	mediaForm      = "application/x-www-form-urlencoded"
	mediaMultipart = "multipart/form-data"
	mediaBytes     = "application/octet-stream"
	mediaJSONPatch = "application/json-patch+json"

	contentTypeHeader = "Content-Type"
)

// encoding is a format of the request body. Of those that an operation accepts, one that takes files is used, or else the lowest.
type encoding int

const (
	asJSON encoding = iota
	asForm
	asMultipart
	asText
	asBytes
)

func encodingOf(mediaType string) encoding {
	switch base, _, _ := strings.Cut(strings.ToLower(mediaType), ";"); {
	case base == mediaJSON, base == "*/*", strings.HasSuffix(base, "+json"):
		return asJSON
	case base == mediaForm:
		return asForm
	case strings.HasPrefix(base, "multipart/"):
		return asMultipart
	case strings.HasPrefix(base, "text/"), strings.HasSuffix(base, "xml"), strings.HasSuffix(base, "yaml"), strings.HasSuffix(base, "json"):
		return asText
	}
	return asBytes
}

func (e encoding) isForm() bool { return e == asForm || e == asMultipart }

// body describes an operation's request body.
type body struct {
	mediaType string
	encoding  encoding
	// choices are the operation's media types that are written in the same way.
	choices []any
	// schema is as the document has it, and fields are its properties.
	schema      any
	description string
	fields      map[string]*bodyField
}

// bodyField is a property of the body.
type bodyField struct {
	// field is how a form has it. Its style is empty if the document gives none.
	field
	contentType string
	isFile      bool
	// preset is sent if a required property is left out.
	preset any
	// credential is the connection's header that holds the value, if any.
	credential string
}

func (r *reader) readBody(op *Operation, declared node) error {
	content := declared.object("content")
	var offered []*body
	for _, mediaType := range slices.Sorted(maps.Keys(content)) {
		offered = append(offered, r.bodyOf(mediaType, content.object(mediaType)))
	}
	if len(offered) == 0 {
		return nil
	}
	b := slices.MinFunc(offered, func(a, b *body) int { return cmp.Compare(a.rank(), b.rank()) })
	for _, other := range offered {
		if other.encoding == b.encoding && !b.encoding.isForm() && !strings.Contains(other.mediaType, "*") {
			b.choices = append(b.choices, other.mediaType)
		}
	}
	if op.method == http.MethodGet && b.encoding.isForm() && len(b.fields) == 0 {
		return nil // some documents give every read an empty form
	}
	op.body, b.description = b, declared.text("description")
	return r.add(op, &input{field: field{name: string(inBody)}, place: inBody, required: declared.flag("required")}, b.schema, b.description)
}

func (b *body) rank() int {
	if b.encoding == asMultipart && slices.ContainsFunc(slices.Collect(maps.Values(b.fields)), func(f *bodyField) bool { return f.isFile }) {
		return -1
	}
	if b.mediaType == mediaJSONPatch {
		return 2*int(b.encoding) + 1 // its body is a list of steps, where the others take the object
	}
	return 2 * int(b.encoding)
}

// choose replaces the content type of a body that has been written.
func (b *body) choose(d *draft, mediaType string) error {
	if !slices.Contains(b.choices, any(mediaType)) {
		return fmt.Errorf("the content type must be one of %q", b.choices)
	}
	d.Header.Set(contentTypeHeader, mediaType)
	return nil
}

func (r *reader) bodyOf(mediaType string, media node) *body {
	b := &body{mediaType: mediaType, encoding: encodingOf(mediaType), schema: media["schema"], fields: map[string]*bodyField{}}
	own, properties, required := r.flatten(b.schema)
	switch {
	case b.encoding == asBytes, isFile(own) && !b.encoding.isForm():
		b.encoding, b.schema = asBytes, map[string]any{"format": "binary"}
		return b
	case b.encoding == asText:
		b.schema = map[string]any{"type": "string", "description": "The text of a " + mediaType + " document"}
		return b
	}
	for name, property := range properties {
		keywords, _ := r.follow(property) // the tool's schema reports a wrong reference
		items, _ := r.follow(keywords["items"])
		declared := media.object("encoding").object(name)
		f := &bodyField{field: field{name: name}, contentType: declared.text("contentType"), isFile: isFile(keywords) || isFile(items)}
		if declared["style"] != nil || declared["explode"] != nil || declared["allowReserved"] != nil {
			f.field, _ = fieldOf(name, openapi3.ParameterInQuery, declared) // a query is a known place
		} else {
			f.asJSON = f.contentType != "" && f.contentType != "*/*" && encodingOf(f.contentType) == asJSON
		}
		if slices.Contains(required, any(name)) && !keywords.flag("readOnly") {
			f.preset, _ = presetOf(keywords)
		}
		b.fields[name] = f
	}
	return b
}

// hideBodyField takes a form's credential out of the tool's schema, and fills it from the connection's header.
func (r *reader) hideBodyField(op *Operation, name, header string) {
	op.body.fields[name].credential = header
	own, _, _ := r.flatten(op.body.schema)
	schema, properties := maps.Clone(own), maps.Clone(own.object("properties"))
	delete(properties, name)
	schema["properties"] = map[string]any(properties)
	schema["required"] = slices.DeleteFunc(slices.Clone(own.list("required")), func(member any) bool { return member == name })
	in := op.inputs[0] // the body is read first
	in.uses, in.required = nil, in.required && len(schema.list("required")) > 0
	_ = r.setSchema(in, map[string]any(schema), op.body.description) // it was encoded whole before
}
