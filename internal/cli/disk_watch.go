package cli

import (
	"context"
	"time"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/route"
)

const diskWatchInterval = 2 * time.Second

// watchDisk prints a message when the server's disk becomes full and when it has free space again, until the session closes.
// A server with a full disk cannot store an event to report that, so a command that waits for a run would otherwise print
// nothing.
func (s *session) watchDisk(ctx context.Context) {
	// Ignore cancellation, since a command keeps waiting for its run to stop after Ctrl-C.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	s.endDiskWatch = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		for full := false; pause(ctx, diskWatchInterval) == nil; {
			health, err := client.Call(ctx, s.Client, route.GetHealth.At())
			if err != nil || health.DiskFull == full {
				continue // if the server is down, the command's own request reports it
			}
			if full = health.DiskFull; full {
				s.app.err.styled(yellow,
					"The server's disk is full, so runs cannot start, report or end. Free some space, and this goes on by itself.")
			} else {
				s.app.err.styled(dim, "The server's disk has room again.")
			}
		}
	}()
}
