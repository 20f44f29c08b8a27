package api

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
)

// These helpers register a route with a handler, and the compiler checks that their types agree.

type body[T any] struct{ Body T }

type page[T any] struct {
	Next string `header:"X-Next-Cursor" doc:"The cursor of the next page, if there is one"`
	Body []T
}

// serve registers a route that takes no body.
func serve[Q, T any](a *API, at route.Route[Q, route.None, T], op operation, handle func(context.Context, request, Q) (T, error)) {
	op.read = func(ctx context.Context, r request) (any, error) { return handle(ctx, r, *new(Q)) }
	register(a, at.Operation, op, func(ctx context.Context, r request, query *Q) (*body[T], error) {
		out, err := handle(ctx, r, *query)
		if err == nil && a.operations[at.ID()].versioned {
			r.responseHeader.Set(route.VersionHeader, route.VersionOf(jsonx.Bytes(out)).String())
		}
		return &body[T]{out}, err
	})
}

// serveBody registers a route that takes a JSON body.
func serveBody[B, T any](a *API, at route.Route[route.None, B, T], op operation, handle func(context.Context, request, B) (T, error)) {
	register(a, at.Operation, op, func(ctx context.Context, r request, in *body[B]) (*body[T], error) {
		out, err := handle(ctx, r, in.Body)
		return &body[T]{out}, err
	})
}

// servePage registers a list. The items are the body, and the next page's cursor is a header.
func servePage[Q, T any](
	a *API, at route.Route[Q, route.None, control.Page[T]], op operation,
	handle func(context.Context, request, Q) (control.Page[T], error),
) {
	register(a, at.Operation, op, func(ctx context.Context, r request, query *Q) (*page[T], error) {
		out, err := handle(ctx, r, *query)
		return &page[T]{Next: out.Next, Body: out.Items}, err
	})
}

// plain registers a route whose handler is a service method that takes only the caller and the path's first parameter.
func plain[T any](
	a *API, at route.Route[route.None, route.None, T], op operation,
	method func(context.Context, control.Actor, string) (T, error),
) {
	serve(a, at, op, func(ctx context.Context, r request, _ route.None) (T, error) { return method(ctx, r.actor, r.id()) })
}

// withBody is like plain, for a service method that also takes the request's body.
func withBody[B, T any](
	a *API, at route.Route[route.None, B, T], op operation,
	method func(context.Context, control.Actor, string, B) (T, error),
) {
	serveBody(a, at, op, func(ctx context.Context, r request, in B) (T, error) { return method(ctx, r.actor, r.id(), in) })
}

// nestedWithBody is withBody for a path with two parameters.
func nestedWithBody[B, T any](
	a *API, at route.Route[route.None, B, T], op operation,
	method func(context.Context, control.Actor, string, string, B) (T, error),
) {
	serveBody(a, at, op, func(ctx context.Context, r request, in B) (T, error) {
		return method(ctx, r.actor, r.id(), r.params[1], in)
	})
}

// paged is like plain, for a service method that returns one page of an unfiltered list, such as a company's agents.
func paged[T any](
	a *API, at route.Route[control.PageRequest, route.None, control.Page[T]], op operation,
	method func(context.Context, control.Actor, string, control.PageRequest) (control.Page[T], error),
) {
	servePage(a, at, op, func(ctx context.Context, r request, p control.PageRequest) (control.Page[T], error) {
		return method(ctx, r.actor, r.id(), p)
	})
}
