package connector

import (
	"context"
	"io"
)

// Dialer connects to an HTTP proxy into a run's network. The connection ends with ctx.
type Dialer func(ctx context.Context) (io.ReadWriteCloser, error)

// Run is the run that a call is for.
type Run struct {
	ID   string
	Dial Dialer
	// HasEnded is asked from time to time while the run has a process of its own.
	HasEnded func(ctx context.Context) bool
}

// RunScoped is implemented by a Program that can give each run a process of its own, in that run's network.
type RunScoped interface {
	// IsPerRun reports whether it does. IsConfined reports whether that network is all that it was allowed.
	IsPerRun() bool
	IsConfined() bool
	// ForgetSession removes the state of a Launch's Session.
	ForgetSession(connectionID, session string) error
}

// IsPerRun reports whether each run gets its own process of a program, which may be nil.
func IsPerRun(program Program) bool {
	scoped, can := program.(RunScoped)
	return can && scoped.IsPerRun()
}
