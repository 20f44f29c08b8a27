//go:build integration && linux

package faults

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
)

const shopAPI = `openapi: 3.0.3
info: {title: Shop, version: "1"}
paths:
  /orders/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
      - {name: large, in: query, schema: {type: boolean}}
    put: {operationId: placeOrder, summary: Place an order, responses: {"200": {description: ok}}}
`

// shop is the outside service. It does not deduplicate: an order that is sent twice is placed twice.
type shop struct {
	c *campaign
	*httptest.Server
	// log has each order that arrived.
	log []string
	// trap, if set, delays the response to the next order until the channel is closed.
	trap chan struct{}
}

func newShop(c *campaign) *shop {
	s := &shop{c: c}
	routes := http.NewServeMux()
	routes.HandleFunc("PUT /orders/{id}", s.take)
	s.Server = httptest.NewServer(routes)
	c.t.Cleanup(s.Close)
	return s
}

func (s *shop) take(w http.ResponseWriter, r *http.Request) {
	var trap chan struct{}
	s.c.update(func() { s.log, trap, s.trap = append(s.log, r.PathValue("id")), s.trap, nil })
	if trap != nil {
		select {
		case <-trap:
		case <-s.c.ctx.Done():
		}
	}
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, "placed "+r.PathValue("id"))
	if r.URL.Query().Has("large") {
		_, _ = io.WriteString(w, padding)
	}
}

// holdAnOrder waits until an order has been placed, and holds back its response, so that Belay does not yet know the outcome.
func (s *shop) holdAnOrder() (release func()) {
	trap := make(chan struct{})
	s.c.update(func() { s.trap = trap })
	s.c.workUntil("an order", func() bool { return s.trap == nil })
	return func() { close(trap) }
}

// padding makes a response too large to show.
var padding = strings.Repeat(" padding", 4<<10)
