package runner

import (
	"sync"

	"github.com/belay/belay/internal/wire"
)

// sweepRequests runs requested sweeps one at a time. Equal requests that are waiting share a sweep, so the wait does not grow with
// their number, nor with those whose callers have given up. None shares a sweep that began before it.
type sweepRequests struct {
	mu      sync.Mutex
	waiting map[wire.CollectJob]*requestedSweep
	// lastDone is closed when the newest sweep has ended.
	lastDone chan struct{}
}

type requestedSweep struct {
	done    chan struct{}
	results []wire.Collected
	err     error
}

func (s *sweepRequests) do(job wire.CollectJob, sweep func() ([]wire.Collected, error)) ([]wire.Collected, error) {
	s.mu.Lock()
	if shared := s.waiting[job]; shared != nil {
		s.mu.Unlock()
		<-shared.done
		return shared.results, shared.err
	}
	if s.waiting == nil {
		s.waiting = map[wire.CollectJob]*requestedSweep{}
	}
	own, previous := &requestedSweep{done: make(chan struct{})}, s.lastDone
	s.waiting[job], s.lastDone = own, own.done
	s.mu.Unlock()

	defer close(own.done)
	if previous != nil {
		<-previous
	}
	s.mu.Lock()
	delete(s.waiting, job)
	s.mu.Unlock()
	own.results, own.err = sweep()
	return own.results, own.err
}
