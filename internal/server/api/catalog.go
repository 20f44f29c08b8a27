package api

import (
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/control/authority"
	"github.com/belay/belay/internal/jsonx"
)

// Catalog describes every operation from the live OpenAPI document.
func (a *API) Catalog() []authority.Operation {
	document := a.huma.OpenAPI()
	inline := func(content map[string]*huma.MediaType) *huma.Schema {
		if media := content["application/json"]; media != nil {
			return jsonx.Inline(document.Components.Schemas, media.Schema)
		}
		return nil
	}
	catalog := make([]authority.Operation, len(a.order))
	for i, op := range a.order {
		documented := a.documented(op)
		entry := authority.Operation{
			ID: op.id, Method: op.method, Path: op.path, Status: op.status, Summary: op.summary, Description: op.description,
			Policy: op.policy, Tool: op.tool, Upload: op.catalogUpload(), Parameters: []authority.Parameter{},
			Response: inline(documented.Responses[strconv.Itoa(op.status)].Content),
		}
		for _, param := range documented.Parameters {
			if param.In != "header" && param.Name != "companyId" {
				entry.Parameters = append(entry.Parameters, authority.Parameter{
					Name: param.Name, In: param.In, Required: param.Required, Schema: param.Schema,
				})
			}
		}
		if documented.RequestBody != nil {
			entry.RequestBody = inline(documented.RequestBody.Content)
		}
		if entry.RequestBody == nil && len(op.fields) > 0 {
			entry.RequestBody = &huma.Schema{Type: huma.TypeObject, Properties: op.fields}
		}
		catalog[i] = entry
	}
	return catalog
}

// documented returns the operation's entry in the OpenAPI document.
func (a *API) documented(op *operation) *huma.Operation {
	item := a.huma.OpenAPI().Paths[op.path]
	return map[string]*huma.Operation{
		http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put,
		http.MethodPatch: item.Patch, http.MethodDelete: item.Delete,
	}[op.method]
}
