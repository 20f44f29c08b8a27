package released

import (
	"slices"
	"strings"
)

// OpenAPI is the part of the document that programs rely on.
type OpenAPI struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]*Schema }
}

type operation struct {
	OperationID string
	Parameters  []struct {
		Name, In string
		Required bool
		Schema   *Schema
	}
	RequestBody body
	Responses   map[string]body
}

type body struct {
	Required bool
	Content  map[string]content
	Headers  map[string]content
}

type content struct{ Schema *Schema }

// parameters returns an object schema that has the operation's parameters as its properties.
func (op operation) parameters() *Schema {
	all := &Schema{Properties: map[string]*Schema{}}
	for _, p := range op.Parameters {
		name := strings.ToLower(p.In) + "." + p.Name
		all.Properties[name] = p.Schema
		if p.Required {
			all.Required = append(all.Required, name)
		}
	}
	if op.RequestBody.Required {
		all.Required = append(all.Required, "body")
	}
	return all
}

// OpenAPIBreaks compares routes, parameters, bodies and answers.
func OpenAPIBreaks(then, now OpenAPI) []string {
	output := comparison{then: then.Components.Schemas, now: now.Components.Schemas}
	input := output
	input.input = true
	return each("", then.Paths, now.Paths, func(at string, then, now map[string]operation) []string {
		return each(at, then, now, func(at string, then, now operation) []string {
			if then.OperationID != now.OperationID { // generated clients name their methods by it
				return []string{at + " has another id"}
			}
			return slices.Concat(input.breaks(at, then.parameters(), now.parameters()),
				input.body(at, then.RequestBody, now.RequestBody), each(at, then.Responses, now.Responses, output.body))
		})
	})
}

func (c comparison) body(at string, then, now body) []string {
	schemas := func(at string, then, now content) []string { return c.breaks(at, then.Schema, now.Schema) }
	return append(each(at, then.Content, now.Content, schemas), each(at, then.Headers, now.Headers, schemas)...)
}
