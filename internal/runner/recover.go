package runner

import (
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// recoverJournals sends the hub the events that an earlier process of this runner left in its journals, and ends those
// runs as interrupted. It must be called before the first Hello, which has to list them as held.
func (c *hubSession) recoverJournals() {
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
			_ = os.Remove(path) // the journal was cut off before its first event
			continue
		}
		header := outbox.journal.header
		c.recovering[header.Lease] = true
		c.running.Go(func() {
			defer c.forget(header.Lease)
			// Wait until the run's processes are gone. Once its end is reported, another run may start, perhaps on
			// another runner.
			if !outbox.closed && workspace.Reclaim(c.closing, c.config.Home, header.IssueID) != nil {
				return
			}
			outbox.put(wire.Event{
				Kind: wire.EventEnd, At: time.Now().UTC(), Result: &wire.Result{Ending: wire.Interrupted, Reason: "its runner was restarted"},
			})
			c.report(header.Lease, outbox)
		})
	}
}
