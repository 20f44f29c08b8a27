package runner

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"

	"github.com/belay/belay/internal/proc"
)

// processes is the set of trees that a run has launched.
type processes struct {
	mu       sync.Mutex
	launched []*proc.Process
}

func (p *processes) add(process *proc.Process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.launched = append(p.launched, process)
}

// endAll returns once every tree is gone.
func (p *processes) endAll() {
	p.mu.Lock()
	launched := p.launched
	p.launched = nil
	p.mu.Unlock()
	for _, process := range launched {
		process.Stop()
	}
	for _, process := range launched {
		_ = process.Wait() // the code that launched it has already handled any error that matters
	}
}

// dial connects to a port of the run's localhost. Each tree may have its own, so the newest is asked first.
func (p *processes) dial(ctx context.Context, port uint16) (net.Conn, error) {
	p.mu.Lock()
	launched := slices.Clone(p.launched)
	p.mu.Unlock()
	for _, process := range slices.Backward(launched) {
		if conn, err := process.Dial(ctx, port); !errors.Is(err, proc.ErrNoServer) {
			return conn, err
		}
	}
	return nil, proc.ErrNoServer
}
