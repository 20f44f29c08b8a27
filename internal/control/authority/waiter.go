package authority

import (
	"context"
	"encoding/json"
)

// Waiter is whoever waits for a call's result.
type Waiter struct {
	// Wanted ends when they give up. A change to Belay's own data goes on regardless, to end in a known state.
	Wanted context.Context
	// Notify, if set, takes the progress and log notifications of a connection's tool.
	Notify func(method string, params json.RawMessage)
}

type waiterKey struct{}

// WithWaiter tells a call who waits for it.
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
	forget := context.AfterFunc(waiter.Wanted, cancel)
	return ctx, func() { forget(); cancel() }
}
