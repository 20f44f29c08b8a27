package runner

import "github.com/belay/belay/internal/wire"

// historySize is far more runs than can pass between a command and its repeat.
const historySize = 4096

// history remembers the latest commands, so that a repeated Start does nothing and
// a Stop that overtakes its Start still counts.
type history struct {
	// stops holds nil for a run that was started.
	stops map[wire.Lease]error
	order []wire.Lease
}

// start reports whether this is the run's first Start, and the Stop that came before it, if any.
func (h *history) start(lease wire.Lease) (first bool, stopped error) {
	stopped, known := h.stops[lease]
	h.set(lease, nil)
	return !known || stopped != nil, stopped
}

func (h *history) stopEarly(lease wire.Lease, cause error) {
	if _, known := h.stops[lease]; !known {
		h.set(lease, cause)
	}
}

func (h *history) set(lease wire.Lease, stop error) {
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
