package api

import (
	"context"

	"github.com/belay/belay/internal/control"
)

// The usual shapes of an operation. In each, the service's method gets the path's first parameter.

type body[T any] struct{ Body T }

type page[T any] struct {
	Next string `header:"X-Next-Cursor" doc:"The cursor of the next page, if there is one"`
	Body []T
}

func reply[T any](value T, err error) (*body[T], error) { return &body[T]{value}, err }

func replyPage[T any](p control.Page[T], err error) (*page[T], error) {
	return &page[T]{Next: p.Next, Body: p.Items}, err
}

// plain registers an operation that takes no body.
func plain[T any](a *API, op operation, method func(context.Context, control.Actor, string) (T, error)) {
	register(a, op, func(ctx context.Context, r request, _ *struct{}) (*body[T], error) {
		return reply(method(ctx, r.actor, r.id()))
	})
}

// withBody registers an operation that takes a JSON body.
func withBody[B, T any](a *API, op operation, method func(context.Context, control.Actor, string, B) (T, error)) {
	register(a, op, func(ctx context.Context, r request, in *body[B]) (*body[T], error) {
		return reply(method(ctx, r.actor, r.id(), in.Body))
	})
}

// paged registers a list with no filter.
func paged[T any](a *API, op operation, method func(context.Context, control.Actor, string, control.PageRequest) (control.Page[T], error)) {
	register(a, op, func(ctx context.Context, r request, in *control.PageRequest) (*page[T], error) {
		return replyPage(method(ctx, r.actor, r.id(), *in))
	})
}

// nestedWithBody is withBody for a path with two parameters.
func nestedWithBody[B, T any](a *API, op operation, method func(context.Context, control.Actor, string, string, B) (T, error)) {
	register(a, op, func(ctx context.Context, r request, in *body[B]) (*body[T], error) {
		return reply(method(ctx, r.actor, r.id(), r.params[1], in.Body))
	})
}
