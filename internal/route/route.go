// Package route declares each operation of the REST API once: its method, its path, and the types of its query,
// its body and its answer. The API serves these routes, and the client and the console call them.
package route

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/control"
)

// company is the path prefix of the routes that belong to a company.
const company = "/api/companies/{companyId}"

// None stands for a query or a body that a route does not take.
type None = struct{}

// Stream stands for an answer that is not JSON.
type Stream struct{}

// Operation is a route without its types.
type Operation struct {
	Method string
	// Pattern is the path, with each parameter in braces.
	Pattern string
}

// ID names the operation in OpenAPI and to call_api, as in "GET /api/projects/{id}".
func (o Operation) ID() string { return o.Method + " " + o.Pattern }

var parameter = regexp.MustCompile(`\{\w+\}`)

// Params returns the names of the path's parameters, in order.
func (o Operation) Params() (names []string) {
	for _, braced := range parameter.FindAllString(o.Pattern, -1) {
		names = append(names, strings.Trim(braced, "{}"))
	}
	return names
}

// InCompany reports whether the path's first parameter is a company's id.
func (o Operation) InCompany() bool { return strings.HasPrefix(o.Pattern, company) }

// Route is an operation with its types. Query is a struct whose fields have query tags.
type Route[Query, Body, Out any] struct {
	Operation
	query url.Values
}

// Endpoint is a Route of any query type, for code that only fills in the path.
type Endpoint[Body, Out any] interface {
	At(params ...string) Request[Body, Out]
	InCompany() bool
}

// New declares a route of any shape. The functions below declare the usual ones.
func New[Query, Body, Out any](method, pattern string) Route[Query, Body, Out] {
	return Route[Query, Body, Out]{Operation: Operation{Method: method, Pattern: pattern}}
}

// Get declares a read with no query.
func Get[Out any](pattern string) Route[None, None, Out] { return GetBy[None, Out](pattern) }

// GetBy declares a read with a query.
func GetBy[Query, Out any](pattern string) Route[Query, None, Out] {
	return New[Query, None, Out](http.MethodGet, pattern)
}

// List declares a paged list with no filter.
func List[Item any](pattern string) Route[control.PageRequest, None, control.Page[Item]] {
	return ListBy[control.PageRequest, Item](pattern)
}

// ListBy declares a paged list with a filter. Query also holds the page's limit and cursor.
func ListBy[Query, Item any](pattern string) Route[Query, None, control.Page[Item]] {
	return GetBy[Query, control.Page[Item]](pattern)
}

// Post declares a POST with a JSON body, or with none if Body is None.
func Post[Body, Out any](pattern string) Route[None, Body, Out] {
	return New[None, Body, Out](http.MethodPost, pattern)
}

// Put declares a PUT.
func Put[Body, Out any](pattern string) Route[None, Body, Out] {
	return New[None, Body, Out](http.MethodPut, pattern)
}

// Patch declares a PATCH.
func Patch[Body, Out any](pattern string) Route[None, Body, Out] {
	return New[None, Body, Out](http.MethodPatch, pattern)
}

// Delete declares a DELETE, which answers with what it has deleted.
func Delete[Out any](pattern string) Route[None, None, Out] {
	return New[None, None, Out](http.MethodDelete, pattern)
}

// Where returns the route with its query set. Fields that have their zero value are left out.
func (r Route[Query, Body, Out]) Where(query Query) Route[Query, Body, Out] {
	r.query = encodeQuery(query)
	return r
}

// At fills in the path's parameters, in order, and escapes each. It panics if their number is wrong.
func (r Route[Query, Body, Out]) At(params ...string) Request[Body, Out] {
	if want := len(r.Params()); len(params) != want {
		panic(fmt.Sprintf("%s takes %d parameters, and was given %d", r.ID(), want, len(params)))
	}
	path := parameter.ReplaceAllStringFunc(r.Pattern, func(string) string {
		next := params[0]
		params = params[1:]
		return url.PathEscape(next)
	})
	return Request[Body, Out]{Target{Method: r.Method, Path: path, query: r.query}}
}

// Target is where a request goes.
type Target struct {
	Method string
	// Path is escaped.
	Path  string
	query url.Values
}

// URL is the path with the query.
func (t Target) URL() string {
	if len(t.query) == 0 {
		return t.Path
	}
	return t.Path + "?" + t.query.Encode()
}

// Request is a route whose path and query are filled in.
type Request[Body, Out any] struct{ Target }

// Page returns a copy of the list request r with the limit and cursor from p. The rest of the query is unchanged.
func Page[Item any](r Request[None, control.Page[Item]], p control.PageRequest) Request[None, control.Page[Item]] {
	query := url.Values{}
	maps.Copy(query, r.query)
	maps.Copy(query, encodeQuery(p))
	r.query = query
	return r
}
