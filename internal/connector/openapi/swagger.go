package openapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
)

// styleTabDelimited is Swagger 2's tsv, which OpenAPI 3 has no name for.
const styleTabDelimited = "tabDelimited"

var collectionStyles = map[string]string{
	"ssv": openapi3.SerializationSpaceDelimited, "pipes": openapi3.SerializationPipeDelimited, "tsv": styleTabDelimited,
}

// convertSwaggerOperation returns the parameters and the request body of a Swagger 2 operation, as OpenAPI 3 has them.
func (d *document) convertSwaggerOperation(operation node, parameters []node) (converted []node, body node, err error) {
	var old openapi2.Operation
	if err := recode(parameters, &old.Parameters); err != nil {
		return nil, nil, fmt.Errorf("its parameters are not Swagger 2: %w", err)
	}
	consumes := d.swaggerMediaTypes(operation, "consumes")
	if slices.ContainsFunc(parameters, func(p node) bool { return p.text("in") == "formData" }) {
		consumes = slices.DeleteFunc(consumes, func(mediaType string) bool { return !encodingOf(mediaType).isForm() })
		consumes = append(consumes, mediaForm)[:max(1, len(consumes))]
	} else if len(consumes) == 0 {
		consumes = []string{mediaJSON}
	}
	modern, err := openapi2conv.ToV3Operation(&openapi3.Components{}, nil, &old, consumes)
	if err != nil {
		return nil, nil, err
	}
	for _, p := range old.Parameters {
		if p.Type.Is(openapi3.TypeArray) {
			keepCollectionFormat(p, modern)
		}
	}
	var parts struct {
		Parameters  []node `json:"parameters"`
		RequestBody node   `json:"requestBody"`
	}
	if err := recode(modern, &parts); err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(parameters, func(p node) bool { return p.text("in") == "formData" && p.flag("required") }) {
		parts.RequestBody["required"] = true
	}
	return parts.Parameters, parts.RequestBody, nil
}

// keepCollectionFormat sets an array's style. The library drops it in a form, and does not know that the default is csv.
func keepCollectionFormat(p *openapi2.Parameter, modern *openapi3.Operation) {
	style, explode := cmp.Or(collectionStyles[p.CollectionFormat], openapi3.SerializationForm), p.CollectionFormat == "multi"
	switch p.In {
	case openapi3.ParameterInQuery:
		converted := modern.Parameters.GetByInAndName(p.In, p.Name)
		converted.Style, converted.Explode = style, &explode
	case "formData":
		for _, media := range modern.RequestBody.Value.Content {
			media.WithEncoding(p.Name, &openapi3.Encoding{Style: style, Explode: &explode})
		}
	}
}

// swaggerMediaTypes returns an operation's consumes or produces, or else the document's.
func (d *document) swaggerMediaTypes(operation node, key string) (mediaTypes []string) {
	listed := operation.list(key)
	if len(listed) == 0 {
		listed = d.root.list(key)
	}
	for _, mediaType := range listed {
		mediaTypes = append(mediaTypes, fmt.Sprint(mediaType))
	}
	return mediaTypes
}

func convertSwaggerSchema(ref string, schema any) (converted any, err error) {
	var old openapi2.SchemaRef
	if err := recode(schema, &old); err != nil {
		return nil, &flaw{ref, fmt.Sprintf("the schema %.200q is not Swagger 2: %v", ref, err)}
	}
	err = recode(openapi2conv.ToV3SchemaRef(&old), &converted)
	return converted, err
}

// recode copies a value into one of another type, through JSON.
func recode(from, into any) error {
	encoded, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return decodeJSON(encoded, into)
}
