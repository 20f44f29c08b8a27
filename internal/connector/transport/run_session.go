package transport

import (
	"context"
	"io"
	"time"

	"github.com/belay/belay/internal/connector"
)

// launch returns what each start of the route's program has in common.
func (s *session) launch(route connector.Route) connector.Launch {
	l := connector.Launch{
		ConnectionID: route.ConnectionID, Owner: route.Owner, Since: route.Since, Settings: route.Settings, Session: s.name,
	}
	if route.Run != nil {
		l.Dial = func(ctx context.Context) (io.ReadWriteCloser, error) { return s.run.Load().Dial(ctx) }
	}
	return l
}

// endWithRun keeps a run's own session for as long as the run lives, however long it is idle.
func (s *session) endWithRun(run *connector.Run) {
	ticker := time.NewTicker(s.pool.timing.runCheck)
	defer ticker.Stop()
	for ended := false; !ended; {
		select {
		case <-s.ctx.Done():
			ended = true
		case <-ticker.C:
			ended = run.HasEnded(s.ctx)
		}
	}
	s.stop(errStopped)
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if key := keyOf(s.slot.route); s.pool.slots[key] == s.slot && (s.slot.current == s || s.slot.current == nil) {
		delete(s.pool.slots, key)
	}
}

// forgetState removes what a program with a process for each run has kept for the session, which has ended.
func (s *session) forgetState(route connector.Route) {
	if !connector.IsPerRun(route.Program) {
		return
	}
	if err := route.Program.(connector.RunScoped).ForgetSession(route.ConnectionID, s.name); err != nil {
		s.pool.log.Warn("could not remove a connector's state", "connection", route.ConnectionID, "error", err)
	}
}
