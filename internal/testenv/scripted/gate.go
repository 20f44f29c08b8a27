package scripted

import (
	"context"
	"sync"
)

// Gate keeps an agent waiting for the model, so that a test can act in the middle of a turn.
type Gate struct {
	reached, released chan struct{}
	reach, release    sync.Once
}

// NewGate makes a closed gate.
func NewGate() *Gate {
	return &Gate{reached: make(chan struct{}), released: make(chan struct{})}
}

// Hold sends the step's reply only once the gate is released. If the agent hangs up first,
// the step is used up all the same.
func (g *Gate) Hold(step Step) Step {
	return amend(step, func(reply *Reply) { reply.Gate = g })
}

// Reached is closed when the first request arrives at the gate.
func (g *Gate) Reached() <-chan struct{} { return g.reached }

// Release opens the gate for good.
func (g *Gate) Release() { g.release.Do(func() { close(g.released) }) }

func (g *Gate) pass(ctx context.Context) bool {
	g.reach.Do(func() { close(g.reached) })
	select {
	case <-g.released:
		return true
	case <-ctx.Done():
		return false
	}
}
