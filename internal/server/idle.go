package server

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/route"
)

// browserIdleFactor multiplies the idle timeout after a browser has used the server. A hidden tab makes no requests, so the
// server looks idle. And unlike a command, an open tab or an unused sign-in link cannot restart a server that has stopped.
const browserIdleFactor = 60

// traffic tracks the number of open requests, the time of the last request, and the time of the last request from a browser.
type traffic struct {
	open        atomic.Int64
	last        atomic.Int64
	lastBrowser atomic.Int64
}

func forABrowser(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/live/") || r.URL.Path == route.CreateSignInLink.Pattern
}

func (t *traffic) watch(next http.Handler) http.Handler {
	t.last.Store(time.Now().UnixNano())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.open.Add(1)
		defer func() {
			now := time.Now().UnixNano()
			t.last.Store(now)
			if forABrowser(r) {
				t.lastBrowser.Store(now)
			}
			t.open.Add(-1)
		}()
		next.ServeHTTP(w, r)
	})
}

func (t *traffic) quietFor(d time.Duration) bool {
	return t.open.Load() == 0 && time.Since(time.Unix(0, t.last.Load())) >= d &&
		time.Since(time.Unix(0, t.lastBrowser.Load()))/browserIdleFactor >= d
}

// awaitIdle waits until there are no requests, no work and no attached commands. It returns a lock that keeps new commands
// waiting while the server stops, or nil if ctx ends first.
func (s *Server) awaitIdle(ctx context.Context) *home.Lock {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		if !s.traffic.quietFor(s.config.IdleAfter) || s.awaitsCallback(ctx) {
			continue
		}
		lock, err := s.config.Home.ExcludeClients()
		if err != nil {
			continue
		}
		if work, err := s.store.AnyWork(ctx); err == nil && !work {
			return lock
		}
		lock.Release()
	}
}
