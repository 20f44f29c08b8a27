package runner

import "github.com/belay/belay/internal/runner/provider"

// steerInto lets the hub's comments reach the session until the returned function is called.
func (r *run) steerInto(session provider.Session) (end func()) {
	if steerer, can := session.(provider.Steerer); can {
		r.steerer.Store(&steerer)
	}
	return func() { r.steerer.Store(nil) }
}
