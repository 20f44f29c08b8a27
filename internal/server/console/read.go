package console

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
)

// Pages read from the API in process, as the person who is signed in. The first read that fails is kept
// in the visit, and later ones return zero values, so a page's loader needs no error handling of its own.

// call makes a GET request. next is the cursor of a list's next page.
func call[T any](v *visit, to route.Target) (value T, next string, err error) {
	answer, err := v.callAPI(to, nil)
	if err != nil {
		return value, "", err
	}
	v.seen.add(to.Path, answer.Bytes())
	err = json.Unmarshal(answer.Bytes(), &value)
	return value, answer.header.Get("X-Next-Cursor"), err
}

// post makes a request that changes something.
func post[Body, Out any](v *visit, r route.Request[Body, Out], body Body) (value Out, err error) {
	answer, err := v.callAPI(r.Target, jsonx.Bytes(body))
	if err == nil {
		err = json.Unmarshal(answer.Bytes(), &value)
	}
	return value, err
}

// callAPI returns the API's answer, or its refusal as an error.
func (v *visit) callAPI(to route.Target, body []byte) (*recorded, error) {
	r, err := http.NewRequestWithContext(control.WithActor(v.Context(), v.actor), to.Method, to.URL(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	answer := &recorded{header: http.Header{}}
	v.console.API.ServeHTTP(answer, r)
	if answer.status < http.StatusBadRequest {
		return answer, nil
	}
	refusal := &fault.Error{}
	if err := json.Unmarshal(answer.Bytes(), refusal); err != nil {
		return nil, err
	}
	return nil, refusal
}

// try fetches one entity from the API, and returns any error to the caller without recording it in the visit.
func try[T any](v *visit, r route.Request[route.None, T]) (T, error) {
	value, _, err := call[T](v, r.Target)
	return value, err
}

// get fetches one entity from the API, and records any error in v.err. After an earlier error it returns the zero value.
func get[T any](v *visit, r route.Request[route.None, T]) (value T) {
	if v.err == nil {
		value, v.err = try(v, r)
	}
	return value
}

func readPage[T any](v *visit, r route.Request[route.None, control.Page[T]], p control.PageRequest) (items []T, next string) {
	if v.err == nil {
		items, next, v.err = call[[]T](v, route.Page(r, p).Target)
	}
	return items, next
}

// firstPage reads the start of a list, and the cursor of what follows.
func firstPage[T any](v *visit, r route.Request[route.None, control.Page[T]], limit int) (items []T, next string) {
	return readPage(v, r, control.PageRequest{Limit: limit})
}

// list is firstPage without the cursor.
func list[T any](v *visit, r route.Request[route.None, control.Page[T]], limit int) []T {
	items, _ := firstPage(v, r, limit)
	return items
}

// paged fetches one page of a list, starting at the cursor parameter of the page's URL.
func paged[T any](v *visit, r route.Request[route.None, control.Page[T]], limit int) (items []T, next string) {
	return readPage(v, r, control.PageRequest{Limit: limit, Cursor: v.query("cursor")})
}

// all fetches every page of a list. Use it only for lists that stay short.
func all[T any](v *visit, r route.Request[route.None, control.Page[T]]) (items []T) {
	p := control.PageRequest{Limit: control.MaxPageSize}
	for {
		page, next := readPage(v, r, p)
		items = append(items, page...)
		if next == "" {
			return items
		}
		p.Cursor = next
	}
}

// recorded is an http.ResponseWriter that buffers the API's response.
type recorded struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorded) Header() http.Header    { return r.header }
func (r *recorded) WriteHeader(status int) { r.status = status }
