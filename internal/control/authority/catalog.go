package authority

import (
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/control"
)

// API is Belay's own REST API, which the authority calls in process.
type API interface {
	// Handler serves a request as the actor in the request's context, if the context has an actor.
	http.Handler
	// Catalog lists every operation.
	Catalog() []Operation
	// Route returns the id of the operation that would serve the request.
	Route(*http.Request) string
}

// Operation is one route, as search_api shows it.
type Operation struct {
	ID          string         `json:"operationId"`
	Summary     string         `json:"summary"`
	Description string         `json:"description,omitempty"`
	Policy      control.Policy `json:"callPolicy"`
	// Tool is the built-in tool that does the same job, if there is one.
	Tool        string       `json:"dedicatedTool,omitempty"`
	Parameters  []Parameter  `json:"parameters"`
	RequestBody *huma.Schema `json:"requestBody,omitempty"`
	Response    *huma.Schema `json:"response,omitempty"`
	// Upload is set if the operation accepts a file. The fields of RequestBody are then sent in the same multipart form.
	Upload *Upload `json:"upload,omitempty"`

	Method string `json:"-"`
	Path   string `json:"-"`
	// Status is the HTTP status of success.
	Status int `json:"-"`
}

// Upload describes the file of a multipart operation.
type Upload struct {
	Field    string `json:"field"`
	MaxBytes int64  `json:"maxBytes"`
	Required bool   `json:"required"`
}

// Parameter is a path or query parameter.
type Parameter struct {
	Name     string       `json:"name"`
	In       string       `json:"in"`
	Required bool         `json:"required,omitempty"`
	Schema   *huma.Schema `json:"schema"`
}

type catalog struct {
	byID  map[string]Operation
	index index
}

func newCatalog(operations []Operation) *catalog {
	c := &catalog{byID: map[string]Operation{}, index: newIndex(operations)}
	for _, op := range operations {
		c.byID[op.ID] = op
	}
	return c
}
