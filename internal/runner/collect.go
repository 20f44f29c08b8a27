package runner

import (
	"context"
	"time"
)

const (
	bundleIdleLimit = 30 * 24 * time.Hour
	collectEvery    = 24 * time.Hour
)

// collectBundles removes long-unused bundles until ctx ends. It begins at once, since a server
// in the background seldom lives for a day.
func (r *Runner) collectBundles(ctx context.Context) {
	for {
		removed, err := r.config.Bundles.Collect(ctx, bundleIdleLimit)
		if err != nil && ctx.Err() == nil {
			r.config.Log.Warn("could not collect unused bundles", "error", err)
		} else if removed > 0 {
			r.config.Log.Info("collected unused bundles", "count", removed)
		}
		select {
		case <-time.After(collectEvery):
		case <-ctx.Done():
			return
		}
	}
}
