package transport

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// api holds the tools and operations of an OpenAPI document.
type api struct {
	catalog    *connector.Catalog
	operations map[string]*operation
	// paths holds every path template, in segments.
	paths [][]string
}

type operation struct {
	method, path string
	inputs       []input
	// mediaType is the body's, if the operation takes one.
	mediaType string
}

// input maps a tool's argument to a parameter or the body of the HTTP request.
type input struct {
	argument, name, in string
	required           bool
	style              string
	explode            bool
	// object is true if the value may be an object: its schema says so, or gives no type.
	object bool
	// asJSON is set for a parameter that is described by a media type.
	asJSON bool
}

const inBody = "body"

func readAPI(document []byte) (described *api, err error) {
	defer func() {
		// The document is untrusted, and may make the OpenAPI parser panic.
		if cause := recover(); cause != nil {
			described, err = nil, fault.New(fault.ConnectionProtocol, "the OpenAPI document is malformed: %v", cause)
		}
	}()
	doc, err := openapi3.NewLoader().LoadFromData(document)
	if err != nil {
		return nil, fault.New(fault.ConnectionProtocol, "the OpenAPI document cannot be used: %s", proc.OneLine(err.Error()))
	}
	if !strings.HasPrefix(doc.OpenAPI, "3.") {
		return nil, fault.New(fault.ConnectionProtocol, "the document is not OpenAPI 3; convert it first")
	}
	var built catalogBuilder
	described = &api{catalog: &built.catalog, operations: map[string]*operation{}}
	root, paths := untyped(doc), doc.Paths.Map()
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if paths[path] == nil {
			continue
		}
		described.paths = append(described.paths, strings.Split(path, "/"))
		declared := paths[path].Operations()
		for _, method := range slices.Sorted(maps.Keys(declared)) {
			op := &operation{method: method, path: path}
			tool, err := op.describe(root, paths[path], declared[method])
			if err != nil {
				built.leaveOut(tool.Name, err.Error())
			} else if built.add(tool) {
				described.operations[tool.Name] = op
			}
			if err := built.checkSize(); err != nil {
				return nil, err
			}
		}
	}
	return described, nil
}

var (
	notWord     = regexp.MustCompile(`[^A-Za-z0-9]+`)
	placeholder = regexp.MustCompile(`\{[^{}/]*\}`)
	// reservedHeaders may not be set by an agent, since they carry credentials or change how the request is routed.
	reservedHeaders = regexp.MustCompile(`(?i)^(accept|authorization|connection|content-(type|length)|cookie|host|proxy-.*|te|` +
		`transfer-encoding|upgrade|x-(http-)?method(-override)?|x-(original|rewrite)-url)$`)
)

// describe fills in op and returns its tool. The tool's name is set even if there is an error, for the warning.
func (op *operation) describe(root any, item *openapi3.PathItem, declared *openapi3.Operation) (connector.Tool, error) {
	tool := connector.Tool{
		Name:        cmp.Or(declared.OperationID, strings.Trim(notWord.ReplaceAllString(strings.ToLower(op.method)+op.path, "_"), "_")),
		Description: cmp.Or(strings.TrimSpace(declared.Summary+"\n\n"+declared.Description), op.method+" "+op.path),
		Risk:        connector.RiskWrite,
	}
	switch op.method {
	case http.MethodGet, http.MethodHead:
		tool.Risk = connector.RiskRead
	case http.MethodDelete:
		tool.Risk = connector.RiskDestructive
	case http.MethodTrace, http.MethodConnect:
		return tool, fmt.Errorf("the method %s could reveal the credential", op.method)
	}
	if !strings.HasPrefix(op.path, "/") || strings.ContainsAny(op.path, "?#") || slices.Contains(strings.Split(op.path, "/"), "..") {
		return tool, fmt.Errorf("its path %.100q is not a plain one below the base URL", op.path)
	}
	schemas := newSchemaWriter(root)
	schema := objectSchema[any]{Type: "object", Properties: map[string]any{}, Defs: schemas.defs}
	take := func(in input, of *openapi3.SchemaRef, description string) {
		for in.argument = in.name; schema.Properties[in.argument] != nil; {
			in.argument = in.in + "_" + in.argument
		}
		schema.Properties[in.argument] = schemas.property(of, description)
		if in.required {
			schema.Required = append(schema.Required, in.argument)
		}
		op.inputs = append(op.inputs, in)
	}
	if body := declared.RequestBody; body != nil && body.Value != nil && len(body.Value.Content) > 0 {
		op.mediaType = slices.MinFunc(slices.Sorted(maps.Keys(body.Value.Content)), func(a, b string) int {
			return int(encodingOf(a) - encodingOf(b))
		})
		of := openapi3.NewStringSchema().NewRef()
		if media := body.Value.Content[op.mediaType]; encodingOf(op.mediaType) != asText && media != nil {
			of = media.Schema
		}
		take(input{name: inBody, in: inBody, required: body.Value.Required}, of, body.Value.Description)
	}
	// A parameter of the operation overrides one of the same name on its path.
	for _, ref := range slices.Concat(declared.Parameters, item.Parameters) {
		p := ref.Value
		switch {
		case op.has(p.In, p.Name), p.In == openapi3.ParameterInHeader && (reservedHeaders.MatchString(p.Name) || !headerName.MatchString(p.Name)):
			continue
		case p.In == openapi3.ParameterInCookie:
			continue // only the connection may set it
		}
		method, err := p.SerializationMethod()
		if err != nil || method.Style == openapi3.SerializationLabel || method.Style == openapi3.SerializationMatrix {
			return tool, fmt.Errorf("the place or style of its parameter %.100q is not supported", p.Name)
		}
		in := input{
			name: p.Name, in: p.In, required: p.Required || p.In == openapi3.ParameterInPath, style: method.Style, explode: method.Explode,
		}
		of := p.Schema
		if media := p.Content["application/json"]; of == nil && media != nil {
			of, in.asJSON = media.Schema, true
		}
		in.object = of == nil || of.Value == nil || of.Value.Type.Permits(openapi3.TypeObject)
		take(in, of, p.Description)
	}
	for _, hole := range placeholder.FindAllString(op.path, -1) {
		if name := hole[1 : len(hole)-1]; !op.has(openapi3.ParameterInPath, name) {
			take(input{name: name, in: openapi3.ParameterInPath, required: true}, openapi3.NewStringSchema().NewRef(), "")
		}
	}
	var err error
	tool.InputSchema, err = json.Marshal(schema)
	return tool, err
}

func (op *operation) has(place, name string) bool {
	return slices.ContainsFunc(op.inputs, func(in input) bool { return in.in == place && in.name == name })
}

// encoding is a format for the request body. Of those that an operation accepts, the lowest value is used.
type encoding int

const (
	asJSON encoding = iota
	asForm
	asMultipart
	asText
)

func encodingOf(mediaType string) encoding {
	switch base, _, _ := strings.Cut(strings.ToLower(mediaType), ";"); {
	case base == "application/json", base == "*/*", strings.HasSuffix(base, "+json"):
		return asJSON
	case base == "application/x-www-form-urlencoded":
		return asForm
	case base == "multipart/form-data":
		return asMultipart
	}
	return asText
}
