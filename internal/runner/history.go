package runner

import "github.com/belay/belay/internal/wire"

// historySize is how many runs are remembered. It is far more than can start between a command and its duplicate.
const historySize = 4096

// commandHistory remembers the hub's recent Start and Stop commands, so that a duplicate Start is ignored and a Stop
// that arrives before its Start still takes effect.
type commandHistory struct {
	// stops maps a run to the cause of a Stop that arrived early, or to nil once the run was started.
	stops map[wire.Lease]error
	order []wire.Lease
}

// start reports whether this is the run's first Start, and the Stop that came before it, if any.
func (h *commandHistory) start(lease wire.Lease) (first bool, stopped error) {
	stopped, known := h.stops[lease]
	h.set(lease, nil)
	return !known || stopped != nil, stopped
}

func (h *commandHistory) stopEarly(lease wire.Lease, cause error) {
	if _, known := h.stops[lease]; !known {
		h.set(lease, cause)
	}
}

func (h *commandHistory) set(lease wire.Lease, stop error) {
	if h.stops == nil {
		h.stops = map[wire.Lease]error{}
	}
	if _, known := h.stops[lease]; !known {
		h.order = append(h.order, lease)
	}
	h.stops[lease] = stop
	if len(h.order) > historySize {
		delete(h.stops, h.order[0])
		h.order = h.order[1:]
	}
}
