package console

import (
	"io"
	"net/http"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/store"
)

const (
	// livePause is the minimum time between refreshes, so that a burst of changes causes only one refresh.
	livePause = 250 * time.Millisecond
	// liveBeat is the maximum time between refreshes. A page refreshes even without a change, since relative times go stale
	// and a signal may have been lost.
	liveBeat = 15 * time.Second
	// liveRecheck is the maximum time between two checks that the session still exists.
	liveRecheck = 2 * time.Second
)

// live serves an event stream that tells a page when to reload its content. The events do not say what changed. The stream
// ends with the session.
func (c *Console) live(w http.ResponseWriter, r *http.Request, actor control.Actor) {
	companyID := r.PathValue("companyId")
	if !actor.Sees(companyID) {
		http.NotFound(w, r)
		return
	}
	changed, unsubscribe := c.Store.Subscribe(store.CompanyTopic(companyID))
	defer unsubscribe()
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	ctx, refresh := r.Context(), true
	beat, recheck := time.NewTimer(liveBeat), time.NewTicker(liveRecheck)
	defer beat.Stop()
	defer recheck.Stop()
	for actor.StillAuthenticated(ctx, c.Store.Queries) == nil {
		if refresh {
			if _, err := io.WriteString(w, "retry: 1000\ndata: changed\n\n"); err != nil || http.NewResponseController(w).Flush() != nil {
				return
			}
			beat.Reset(liveBeat)
			time.Sleep(livePause)
		}
		select {
		case <-changed:
			refresh = true
		case <-beat.C:
			refresh = true
		case <-recheck.C:
			refresh = false
		case <-ctx.Done():
			return
		}
	}
}
