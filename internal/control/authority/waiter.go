package authority

import (
	"context"
	"encoding/json"
)

// Waiter is the client that waits for a call's result.
type Waiter struct {
	// Context is done when the client stops waiting. A change to Belay's own data still completes, so that it ends in a known state.
	Context context.Context
	// Notify, if set, receives the progress and log notifications of a connection's tool.
	Notify func(method string, params json.RawMessage)
}

type waiterKey struct{}

// WithWaiter attaches the waiter to a call's context.
func WithWaiter(ctx context.Context, waiter Waiter) context.Context {
	return context.WithValue(ctx, waiterKey{}, waiter)
}

// WaiterContext returns a context that also ends when the call's waiter gives up.
func WaiterContext(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	waiter, known := ctx.Value(waiterKey{}).(Waiter)
	if !known {
		return ctx, cancel
	}
	stop := context.AfterFunc(waiter.Context, cancel)
	return ctx, func() { stop(); cancel() }
}
