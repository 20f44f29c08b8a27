package transport

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

const shop = `
openapi: 3.0.3
info: {title: Shop, version: "1"}
servers: [{url: "https://ignored.invalid"}]
paths:
  /items/all:
    delete: {operationId: empty}
  /items/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    delete: {operationId: drop}
    get:
      parameters:
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: id, in: header, schema: {type: string}}
        - {name: key, in: query, schema: {type: string}}
        - {name: Authorization, in: header, schema: {type: string}}
    put:
      operationId: save
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Item"}}}}
    post:
      operationId: form
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {type: object}}}}
    trace: {operationId: reflect}
components:
  schemas:
    Item:
      type: object
      properties:
        price: {type: number, nullable: true, minimum: 0, exclusiveMinimum: true}
        example: {$ref: "#/components/schemas/Item"}
`

func restLine(t *testing.T, document string, handler http.HandlerFunc) line {
	return newLine(t, connector.Route{
		Transport: connector.RESTAPI, URL: serve(t, handler).URL + "/v1/?key=own", Headers: map[string]string{"Authorization": "Bearer t"},
		OpenAPI: func(context.Context) ([]byte, error) { return []byte(document), nil },
	})
}

func TestAnOpenAPIDocumentBecomesTools(t *testing.T) {
	l := restLine(t, shop, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s|%s|%s", r.Method, r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("Id"), body)
	})
	var tools []string
	for _, tool := range l.catalog().Tools {
		tools = append(tools, tool.Name+":"+tool.Risk)
	}
	l.equal(tools, "[empty:destructive drop:destructive get_items_id:read form:write save:write]")
	l.equal(len(l.catalog().Warnings), 1)
	l.equal(string(l.catalog().Tools[4].InputSchema),
		`{"type":"object","properties":{"body":{"$ref":"#/$defs/Item"},"id":{"type":"string"}},`+
			`"required":["body","id"],"additionalProperties":false,`+
			`"$defs":{"Item":{"properties":{"example":{"$ref":"#/$defs/Item"},`+
			`"price":{"exclusiveMinimum":0,"type":["number","null"]}},"type":"object"}}}`)

	l.equal(l.say("get_items_id", `{"path_id":"a b?c#%2e","id":"h","tag":["x&y","z"],"key":"other"}`),
		"GET /v1/items/a%20b%3Fc%23%252e?key=own&tag=x%26y&tag=z Bearer t|h|")
	l.equal(l.say("save", `{"id":7,"body":{"price":9007199254740993}}`), `PUT /v1/items/7?key=own Bearer t||{"price":9007199254740993}`)
	l.equal(l.say("form", `{"id":7,"body":{"a":{"b":"c d"}}}`), `POST /v1/items/7?key=own Bearer t||a%5Bb%5D=c+d`)
	for _, id := range []string{`""`, `".."`, `"."`, `"..;x"`, `"../all"`, `"a\\b"`, `"all"`, `["all"]`, `"a\n"`, `null`} {
		l.fails(fault.Invalid, neverSent, "")(l.try("drop", `{"id":`+id+`}`))
	}
	l.fails(fault.Invalid, neverSent, "no argument")(l.try("get_items_id", `{"path_id":"a","Authorization":"x"}`))
}

func TestARESTCallIsSentOnceAndStaysOnItsHost(t *testing.T) {
	var requests atomic.Int32
	other := elsewhere(t)
	l := restLine(t, shop, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch r.URL.Path {
		case "/v1/items/drop":
			panic(http.ErrAbortHandler)
		case "/v1/items/away":
			http.Redirect(w, r, other, http.StatusFound)
		}
	})
	// The first call leaves an idle connection. If a reused connection fails, net/http retries a GET by itself.
	l.say("save", `{"id":1,"body":{}}`)
	l.fails(fault.ConnectionUnavailable, maybeSent, "broke")(l.try("get_items_id", `{"path_id":"drop"}`))
	result, err := l.try("get_items_id", `{"path_id":"away"}`)
	l.text(result, err)
	l.equal([]any{result.OK, result.Status, requests.Load()}, "[false 302 3]")
}

func TestADocumentOnAnotherHostIsFetchedWithoutTheCredential(t *testing.T) {
	l := restLine(t, "", nil)
	l.route.OpenAPI, l.route.OpenAPIURL = nil, serve(t, func(w http.ResponseWriter, r *http.Request) {
		l.equal(r.Header.Get("Authorization"), "")
		fmt.Fprint(w, shop)
	}).URL
	l.equal(len(l.catalog().Tools), 5)
}

func TestABadDocumentIsAProtocolError(t *testing.T) {
	for document, mention := range map[string]string{
		"<html>": "cannot be used", `{"swaggerVersion":"1.2"}`: "neither", "a: b\n\tc": "line 2",
	} {
		l := restLine(t, document, nil)
		l.fails(fault.ConnectionProtocol, neverSent, mention)(l.try("a", ""))
	}
}
