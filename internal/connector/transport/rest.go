package transport

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

// rest is an HTTP API that an OpenAPI document describes.
type rest struct {
	web *web
	api atomic.Pointer[api]
}

func (*rest) wait() {}

func (r *rest) list(ctx context.Context, route connector.Route) (*connector.Catalog, error) {
	if known := r.api.Load(); known != nil && route.OpenAPI != nil && route.OpenAPIDigest != "" {
		return &connector.Catalog{Tools: known.catalog.Tools, Warnings: known.catalog.Warnings}, nil
	}
	document, err := r.document(ctx, route)
	if err != nil {
		return nil, err
	}
	described, err := readAPI(document)
	if err != nil {
		return nil, err
	}
	r.api.Store(described)
	return described.catalog, nil
}

func (r *rest) document(ctx context.Context, route connector.Route) ([]byte, error) {
	base, err := parseURL(route.URL)
	if err != nil {
		return nil, err
	}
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
	document, err := readBounded(ctx, response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response, document[:min(len(document), maxNoteBytes)])
	}
	return document, err
}

func (r *rest) call(ctx context.Context, route connector.Route, call connector.Call) (connector.Result, error) {
	described := r.api.Load()
	op := described.operations[call.Tool]
	if op == nil {
		return connector.Result{}, refused("the API has no operation %.100q", call.Tool)
	}
	request, err := op.request(route, call.Arguments, described.paths)
	if err != nil {
		return connector.Result{}, notSent(err)
	}
	response, err := r.web.send(ctx, request) //nolint:bodyclose // the caller closes it
	if err != nil {
		return connector.Result{}, err
	}
	if gateway := response.StatusCode == http.StatusBadGateway ||
		response.StatusCode == http.StatusGatewayTimeout; gateway && !request.follow {
		// This status comes from a gateway, not from the service, so the outcome is unknown.
		defer response.Body.Close()
		return connector.Result{}, statusError(response, nil)
	}
	result := connector.Result{
		OK: response.StatusCode < 300 || response.StatusCode == http.StatusSeeOther && !request.follow, Status: response.StatusCode,
		Body: response.Body, ContentType: response.Header.Get("Content-Type"), Length: response.ContentLength,
	}
	if op.method == http.MethodHead {
		result.Length = 0
	}
	return result, nil
}
