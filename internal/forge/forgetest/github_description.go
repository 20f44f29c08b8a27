package forgetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// description is GitHub's published description of the stand-in's routes.
type description struct{ spec *openapi3.T }

var sharedDescription struct {
	once sync.Once
	description
	err error
}

func loadDescription(nodeModules string) (*description, error) {
	shared := &sharedDescription
	shared.once.Do(func() {
		var data []byte
		if data, shared.err = prune(filepath.Join(nodeModules, "@octokit", "openapi", "generated", "api.github.com.json")); shared.err == nil {
			shared.spec, shared.err = openapi3.NewLoader().LoadFromData(data)
		}
	})
	return &shared.description, shared.err
}

var (
	componentRef  = regexp.MustCompile(`"#/components/([^/"]+)/([^/"]+)"`)
	pathParameter = regexp.MustCompile(`\{(\w+)\}`)
)

// prune returns the description with only the stand-in's operations, and the components that they refer to.
func prune(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	type table map[string]map[string]json.RawMessage
	var whole struct {
		OpenAPI           string
		Info              json.RawMessage
		Paths, Components table
	}
	if err := json.Unmarshal(data, &whole); err != nil {
		return nil, err
	}
	paths, components := table{}, table{}
	var keep func(to, from table, group, name string)
	keep = func(to, from table, group, name string) {
		if to[group][name] != nil {
			return
		}
		if to[group] == nil {
			to[group] = map[string]json.RawMessage{}
		}
		to[group][name] = from[group][name]
		for _, ref := range componentRef.FindAllSubmatch(from[group][name], -1) {
			keep(components, whole.Components, string(ref[1]), string(ref[2]))
		}
	}
	for _, op := range operations() {
		method := strings.ToLower(op.method)
		if whole.Paths[op.path][method] == nil {
			return nil, fmt.Errorf("GitHub's API description has no %s %s", op.method, op.path)
		}
		keep(paths, whole.Paths, op.path, method)
	}
	return json.Marshal(object{"openapi": whole.OpenAPI, "info": whole.Info, "paths": paths, "components": components})
}

func (d *description) input(op operation, r *http.Request) *openapi3filter.RequestValidationInput {
	item, parameters := d.spec.Paths.Value(op.path), map[string]string{}
	for _, name := range pathParameter.FindAllStringSubmatch(op.path, -1) {
		parameters[name[1]] = r.PathValue(name[1])
	}
	return &openapi3filter.RequestValidationInput{
		Request: r.Clone(r.Context()), PathParams: parameters,
		Route:   &routers.Route{Spec: d.spec, Path: op.path, PathItem: item, Method: op.method, Operation: item.GetOperation(op.method)},
		Options: &openapi3filter.Options{SkipSettingDefaults: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
	}
}

// checkRequest also refuses a parameter or a field that the description does not name, which GitHub would silently ignore.
func (d *description) checkRequest(op operation, r *http.Request, body []byte) error {
	input := d.input(op, r)
	input.Request.Body = io.NopCloser(bytes.NewReader(body))
	if err := openapi3filter.ValidateRequest(r.Context(), input); err != nil {
		return err
	}
	described := input.Route.Operation
	for name := range r.URL.Query() {
		if described.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return fmt.Errorf("unknown parameter %q", name)
		}
	}
	var value any
	if described.RequestBody == nil || json.Unmarshal(body, &value) != nil {
		return nil
	}
	return checkFieldNames(described.RequestBody.Value.Content.Get("application/json").Schema.Value, value)
}

func checkFieldNames(schema *openapi3.Schema, value any) error {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := checkFieldNames(schema.Items.Value, item); err != nil {
				return err
			}
		}
	case object:
		for name, field := range value {
			if schema.Properties[name] == nil {
				return fmt.Errorf("unknown field %q", name)
			}
			if err := checkFieldNames(schema.Properties[name].Value, field); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkAnswer lets a failure have a status that the route does not list, since few routes list 401 or 404.
func (d *description) checkAnswer(op operation, r *http.Request, answer *httptest.ResponseRecorder) error {
	return openapi3filter.ValidateResponse(r.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: d.input(op, r), Status: answer.Code, Header: answer.Header(),
		Body:    io.NopCloser(bytes.NewReader(answer.Body.Bytes())),
		Options: &openapi3filter.Options{IncludeResponseStatus: answer.Code < http.StatusMultipleChoices},
	})
}
