package transport

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/connector/openapi"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// rest is an HTTP API that an OpenAPI document describes.
type rest struct {
	web *web
	api atomic.Pointer[api]
}

// api holds the tools of a document, and the operation of each.
type api struct {
	catalog    *connector.Catalog
	operations map[string]*openapi.Operation
}

func (*rest) wait() {}

func (r *rest) list(ctx context.Context, route connector.Route) (*connector.Catalog, error) {
	if known := r.api.Load(); known != nil && route.OpenAPI != nil && route.OpenAPIDigest != "" {
		return &connector.Catalog{Tools: known.catalog.Tools, Warnings: known.catalog.Warnings}, nil
	}
	base, err := parseURL(route.URL)
	if err != nil {
		return nil, err
	}
	document, err := r.document(ctx, route, base)
	if err != nil {
		return nil, err
	}
	described, err := openapi.Read(document, openapi.Connection{URL: base, Headers: route.HeaderNames}, maxCatalogBytes)
	if err != nil {
		return nil, fault.New(fault.ConnectionProtocol, "the OpenAPI document cannot be used: %s", proc.OneLine(err.Error()))
	}
	var built catalogBuilder
	operations := map[string]*openapi.Operation{}
	for _, op := range described.Operations {
		if built.add(op.Tool) {
			operations[op.Name] = op
		}
	}
	for _, skipped := range described.Skipped {
		built.leaveOut(skipped.Name, skipped.Reason)
	}
	if err := built.checkSize(); err != nil {
		return nil, err
	}
	r.api.Store(&api{catalog: &built.catalog, operations: operations})
	return &built.catalog, nil
}

func (r *rest) document(ctx context.Context, route connector.Route, base *url.URL) ([]byte, error) {
	if route.OpenAPI != nil {
		document, err := route.OpenAPI(ctx)
		if err != nil {
			return nil, broken(ctx, "the OpenAPI document cannot be read", err)
		}
		return document, nil
	}
	location, err := parseURL(route.OpenAPIURL)
	if err != nil {
		return nil, fault.New(fault.ConnectionUnavailable, "the connection needs an OpenAPI document, or its http or https URL")
	}
	if !sameOrigin(location, base) {
		route.Headers = nil
	}
	response, err := r.web.send(ctx, webRequest{method: http.MethodGet, url: location, header: newHeader(route.Headers), follow: true})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	document, err := io.ReadAll(io.LimitReader(response.Body, openapi.MaxDocumentBytes+1))
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response, document[:min(len(document), maxNoteBytes)])
	} else if err != nil {
		return nil, broken(ctx, "the OpenAPI document was cut short", err)
	}
	return document, nil
}

func (r *rest) call(ctx context.Context, route connector.Route, call connector.Call) (connector.Result, error) {
	op := r.api.Load().operations[call.Tool]
	if op == nil {
		return connector.Result{}, refused("the API has no operation %.100q", call.Tool)
	}
	built, err := op.Request(call, newHeader(route.Headers))
	if err != nil {
		return connector.Result{}, refused("%v", err)
	}
	request := webRequest{method: built.Method, url: built.URL, header: built.Header, body: built.Body, follow: op.Risk == connector.RiskRead}
	response, err := r.web.send(ctx, request) //nolint:bodyclose // the caller closes it
	if err != nil {
		return connector.Result{}, err
	}
	if gateway := response.StatusCode == http.StatusBadGateway ||
		response.StatusCode == http.StatusGatewayTimeout; gateway && !request.follow {
		// This status comes from a gateway and not from the service, so it is unknown whether the write took effect.
		defer response.Body.Close()
		return connector.Result{}, statusError(response, nil)
	}
	result := connector.Result{
		OK: response.StatusCode < 300 || response.StatusCode == http.StatusSeeOther && !request.follow, Status: response.StatusCode,
		Body: response.Body, ContentType: response.Header.Get("Content-Type"), Length: response.ContentLength,
		Headers: op.ResponseHeaders(response.Header),
	}
	if built.Method == http.MethodHead {
		result.Length = 0
	}
	return result, nil
}
