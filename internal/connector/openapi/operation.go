package openapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/net/http/httpguts"

	"github.com/belay/belay/internal/connector"
)

// Operation is one method of one path, as a tool.
type Operation struct {
	connector.Tool
	method, declaredPath string
	// base has the query that the connection and the path fix.
	base     *url.URL
	template template
	// neighbours are all the paths of the API.
	neighbours []neighbour
	inputs     []*input
	body       *body
	// keys are the credentials that the document wants in the query or a cookie.
	keys []apiKey
	// accept is sent unless the agent asks for one of answerTypes, or any other.
	accept          string
	answerTypes     []string
	responseHeaders []string
}

// place is the part of a request that holds an input.
type place string

const (
	inPath   place = openapi3.ParameterInPath
	inQuery  place = openapi3.ParameterInQuery
	inHeader place = openapi3.ParameterInHeader
	inCookie place = openapi3.ParameterInCookie
	inBody   place = "body"
)

// input maps a tool's argument to a parameter, or to the body.
type input struct {
	field
	argument string
	place    place
	required bool
	schema   json.RawMessage
	uses     []*definition
	// preset is sent if the argument is left out.
	preset any
	// hidden is true if the agent has no say: the document fixes the value, or the connection gives it.
	hidden bool
	// credential is the connection's header that holds the value, if any.
	credential string
	// object is true if the value may be an object: its schema says so, or gives no type.
	object bool
	// segments is true for a path parameter whose slashes are those of the path.
	segments bool
	// preEscaped is true if the document asks its reader to escape a path parameter.
	preEscaped bool
}

var (
	// reservedHeaders may not be set by an agent, since they carry credentials or change how the request is routed.
	reservedHeaders = regexp.MustCompile(`(?i)^(accept|authorization|connection|content-(type|length)|cookie|host|proxy-.*|te|` +
		`transfer-encoding|upgrade|x-(http-)?method(-override)?|x-(original|rewrite)-url)$`)
	asksToEscape = regexp.MustCompile(`(?i)\b(url|uri|percent)[ -]?encoded\b`)
)

func newOperation(method, path string, declared node) *Operation {
	op := &Operation{method: method, declaredPath: path, template: templateOf(path), Tool: connector.Tool{
		Name:        cmp.Or(declared.text("operationId"), strings.Trim(notWord.ReplaceAllString(strings.ToLower(method)+path, "_"), "_")),
		Description: cmp.Or(strings.TrimSpace(declared.text("summary")+"\n\n"+declared.text("description")), method+" "+path),
		Risk:        connector.RiskWrite,
	}}
	switch method {
	case http.MethodGet, http.MethodHead:
		op.Risk = connector.RiskRead
	case http.MethodDelete:
		op.Risk = connector.RiskDestructive
	}
	return op
}

func (r *reader) readOperation(op *Operation, item, declared node) (err error) {
	if op.method == http.MethodTrace || op.method == http.MethodConnect {
		return fmt.Errorf("the method %s could reveal the credential", op.method)
	}
	if !strings.HasPrefix(op.declaredPath, "/") || slices.Contains(op.template, "..") {
		return fmt.Errorf("its path %.100q is not a plain one below the base URL", op.declaredPath)
	}
	if op.base, err = r.baseOf(op.declaredPath, item, declared); err != nil {
		return err
	}
	parameters, requestBody, err := r.declaredInputs(item, declared)
	if err != nil {
		return err
	}
	r.readResponses(op, declared)
	if err := r.readBody(op, requestBody); err != nil {
		return err
	}
	for _, hole := range op.template.holes() {
		if !slices.ContainsFunc(parameters, func(p node) bool { return place(p.text("in")) == inPath && hole.is(p.text("name")) }) {
			parameters = append(parameters, node{"name": hole.name(), "in": string(inPath), "schema": map[string]any{"type": "string"}})
		}
	}
	for _, parameter := range parameters {
		if err := r.readParameter(op, parameter); err != nil {
			return err
		}
	}
	return r.offerMediaTypes(op)
}

// declaredInputs returns an operation's parameters and its request body, in OpenAPI 3's form.
func (r *reader) declaredInputs(item, declared node) (parameters []node, requestBody node, err error) {
	// An operation's own parameter overrides its path's parameter of the same name.
	for _, listed := range slices.Concat(declared.list("parameters"), item.list("parameters")) {
		p, err := r.follow(listed)
		if err != nil {
			return nil, nil, err
		}
		if p.text("name") == "" {
			return nil, nil, errors.New("one of its parameters has no name")
		}
		if !slices.ContainsFunc(parameters, func(q node) bool { return q.text("name") == p.text("name") && q.text("in") == p.text("in") }) {
			parameters = append(parameters, p)
		}
	}
	if r.swagger {
		return r.convertSwaggerOperation(declared, parameters)
	}
	requestBody, err = r.follow(declared["requestBody"])
	return parameters, requestBody, err
}

func (r *reader) readParameter(op *Operation, p node) error {
	in := &input{place: place(p.text("in")), required: p.flag("required")}
	var err error
	if in.field, err = fieldOf(p.text("name"), in.place, p); err != nil {
		return err
	}
	schema := p["schema"]
	if content := p.object("content"); schema == nil && len(content) > 0 {
		mediaType := slices.Min(slices.Collect(maps.Keys(content)))
		schema, in.asJSON = content.object(mediaType)["schema"], encodingOf(mediaType) == asJSON
	}
	keywords, _ := r.follow(schema) // the tool's schema reports a wrong reference
	in.object = keywords["type"] == nil || keywords.text("type") == "object" || slices.Contains(keywords.list("type"), "object")
	preset, fixed := presetOf(keywords)
	switch in.place {
	case inPath:
		at := slices.IndexFunc(op.template.holes(), func(h hole) bool { return h.is(in.name) })
		if at < 0 {
			return nil // the path has no place for it
		}
		in.required, in.preEscaped = true, asksToEscape.MatchString(p.text("description"))
		in.segments = op.template.holes()[at].greedy() || in.keepReserved || p.flag("x-multi-segment") || p.flag("x-ms-skip-url-encoding")
	case inHeader:
		if strings.EqualFold(in.name, "Accept") {
			op.declareAccept(preset, keywords.list("enum"))
		}
		if reservedHeaders.MatchString(in.name) || !httpguts.ValidHeaderFieldName(in.name) {
			return nil
		}
	case inQuery, inCookie, inBody:
	}
	// A server applies an optional parameter's default itself, and some refuse it beside another. Headers name versions, and are sent.
	if preset != "" && (in.required || in.place == inHeader && keywords["default"] != nil) {
		in.preset, in.hidden = preset, fixed
	}
	return r.add(op, in, schema, p.text("description"))
}

// add gives an input its argument's name and its schema.
func (r *reader) add(op *Operation, in *input, schema any, description string) error {
	in.argument = in.name
	for slices.ContainsFunc(op.inputs, func(other *input) bool { return other.argument == in.argument }) {
		in.argument = string(in.place) + "_" + in.argument
	}
	op.inputs = append(op.inputs, in)
	return r.setSchema(in, schema, description)
}

func (r *reader) setSchema(in *input, schema any, description string) (err error) {
	in.schema, err = json.Marshal(described(r.convert(schema, &in.uses), description))
	return err
}

// shown returns the inputs that are the tool's arguments.
func (op *Operation) shown() []*input {
	return slices.DeleteFunc(slices.Clone(op.inputs), func(in *input) bool { return in.hidden })
}

func (op *Operation) uses() (uses []*definition) {
	for _, in := range op.shown() {
		uses = append(uses, in.uses...)
	}
	return uses
}
