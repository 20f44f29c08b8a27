package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
)

// maxCounted is where the inbox's count stops.
const maxCounted = 99

// visit is one person's request for one page.
type visit struct {
	*http.Request
	console   *Console
	actor     control.Actor
	companies []org.Company
	company   org.Company
	waiting   int
	// err is the first read that failed. Later ones are skipped, and return zero values.
	err error

	// These read the company's lists on first use.
	agents   func() []org.Agent
	users    func() []org.User
	projects func() []issue.Project
}

func (c *Console) visit(r *http.Request, actor control.Actor) *visit {
	v := &visit{Request: r, console: c, actor: actor}
	v.companies = all[org.Company](v, "/api/companies")
	v.agents = sync.OnceValue(func() []org.Agent { return all[org.Agent](v, v.api("agents")) })
	v.users = sync.OnceValue(func() []org.User { return all[org.User](v, v.api("users")) })
	v.projects = sync.OnceValue(func() []issue.Project { return all[issue.Project](v, v.api("projects")) })
	return v
}

func (v *visit) fail(err error) { v.err = cmp.Or(v.err, err) }

// route fills in a path, with each text among the values escaped for a path or a query.
func route(format string, values ...any) string {
	for i, value := range values {
		if text, isText := value.(string); isText {
			values[i] = strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
		}
	}
	return fmt.Sprintf(format, values...)
}

// api is a route of the company's in the API.
func (v *visit) api(format string, values ...any) string {
	return "/api/companies/" + v.company.ID + "/" + route(format, values...)
}

// url is a page of the company's.
func (v *visit) url(format string, values ...any) string {
	return "/c/" + v.company.IssuePrefix + "/" + route(format, values...)
}

// origin is the server's address as this person reaches it.
func (v *visit) origin() string {
	if v.console.Secure {
		return "https://" + v.Host
	}
	return "http://" + v.Host
}

func (v *visit) query(name string) string { return v.URL.Query().Get(name) }

// with is this page with one query parameter changed, or removed if value is empty.
func (v *visit) with(name, value string) string {
	query := v.URL.Query()
	if query.Set(name, value); value == "" {
		query.Del(name)
	}
	return v.URL.EscapedPath() + "?" + query.Encode()
}

// filters passes on those of the named query parameters that are not empty.
func (v *visit) filters(names ...string) string {
	passed := url.Values{}
	for _, name := range names {
		if value := v.query(name); value != "" {
			passed.Set(name, value)
		}
	}
	return passed.Encode()
}

// own refuses an entity of another company than the one in the address, as the operator could ask for.
func (v *visit) own(kind, companyID string) {
	if companyID != v.company.ID {
		v.fail(control.NotFound(kind))
	}
}

// may reports whether the person's role reaches an operation.
func (v *visit) may(method, path string) bool {
	r, err := http.NewRequestWithContext(v.Context(), method, path, nil)
	return err == nil && v.console.API.Allows(v.actor, r)
}

// try reads from the API, and leaves a failure to the caller. next is a list's cursor.
func try[T any](v *visit, path string) (value T, next string, err error) {
	r, err := http.NewRequestWithContext(control.WithActor(v.Context(), v.actor), http.MethodGet, path, nil)
	if err != nil {
		return value, "", err
	}
	answer := &recorded{header: http.Header{}}
	v.console.API.ServeHTTP(answer, r)
	if answer.status >= http.StatusBadRequest {
		refusal := &fault.Error{}
		return value, "", cmp.Or(json.Unmarshal(answer.Bytes(), refusal), error(refusal))
	}
	err = json.Unmarshal(answer.Bytes(), &value)
	return value, answer.header.Get("X-Next-Cursor"), err
}

func get[T any](v *visit, path string) T {
	value, _ := read[T](v, path)
	return value
}

func read[T any](v *visit, path string) (value T, next string) {
	if v.err == nil {
		value, next, v.err = try[T](v, path)
	}
	return value, next
}

// list reads the first page of a list.
func list[T any](v *visit, path string) []T { return get[[]T](v, path) }

// paged reads the page of a list that the address's cursor names.
func paged[T any](v *visit, path string) (items []T, next string) {
	return read[[]T](v, withQuery(path, v.filters("cursor")))
}

// all reads a whole list. It is for those that stay short.
func all[T any](v *visit, path string) (items []T) {
	for cursor := ""; ; {
		page, next := read[[]T](v, withQuery(path, route("limit=%d&cursor=%s", control.MaxPageSize, cursor)))
		if items, cursor = append(items, page...), next; next == "" {
			return items
		}
	}
}

func withQuery(path, query string) string {
	if strings.Contains(path, "?") {
		return path + "&" + query
	}
	return path + "?" + query
}

// recorded is the API's answer.
type recorded struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorded) Header() http.Header    { return r.header }
func (r *recorded) WriteHeader(status int) { r.status = status }
