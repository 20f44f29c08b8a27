package runner

import (
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// recoverJournals hands in the events that an earlier process of this runner left, and ends their runs.
// It comes before the first hello, which must name them.
func (c *connection) recoverJournals() {
	entries, err := os.ReadDir(c.journals())
	if err != nil {
		c.config.Log.Warn("could not look for the events of earlier runs", "error", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range entries {
		path := filepath.Join(c.journals(), entry.Name())
		outbox, err := readJournal(path, c.config.Log)
		if err != nil {
			_ = os.Remove(path) // it was cut short before it held any event
			continue
		}
		heading := outbox.journal.heading
		c.recovering[heading.Lease] = true
		c.running.Go(func() {
			defer c.forget(heading.Lease)
			// The run's end lets another start, perhaps elsewhere, so its processes must be gone.
			if !outbox.closed && workspace.Reclaim(c.closing, c.config.Home, heading.IssueID) != nil {
				return
			}
			outbox.put(wire.Event{
				Kind: wire.EventEnd, At: time.Now().UTC(), Result: &wire.Result{Ending: wire.Interrupted, Reason: "its runner was restarted"},
			})
			c.report(heading.Lease, outbox)
		})
	}
}
