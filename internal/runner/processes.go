package runner

import (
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
