package authority

import (
	"context"
	"sync"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
)

const maxCachedContexts = 1024

// pinCache maps a context's digest to its tools' definition digests, by tool name. A context is immutable, so entries never
// go stale.
type pinCache struct {
	mu    sync.Mutex
	known map[string]map[string]string
}

// pinsOf returns the definition digest of each of the run's pinned tools, by tool name.
func (a *Authority) pinsOf(ctx context.Context, run *control.Binding) (map[string]string, error) {
	a.pins.mu.Lock()
	pins := a.pins.known[run.ContextDigest]
	a.pins.mu.Unlock()
	if pins != nil {
		return pins, nil
	}
	stored, err := a.Store.GetRunContext(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	pinned, err := jsonx.Decode[manifest.Context](stored)
	if err != nil {
		return nil, err
	}
	pins = map[string]string{}
	for _, tool := range pinned.Tools.Tools {
		pins[tool.Name] = tool.DefinitionDigest
	}
	a.pins.mu.Lock()
	defer a.pins.mu.Unlock()
	if a.pins.known == nil || len(a.pins.known) >= maxCachedContexts {
		a.pins.known = map[string]map[string]string{}
	}
	a.pins.known[run.ContextDigest] = pins
	return pins, nil
}
