package server

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/home"
)

// browserPatience is how many times longer the server stays for a browser. A hidden tab makes no
// requests, and neither it nor an unused sign-in link can start the server again.
const browserPatience = 60

// traffic knows when the server last had a request, and when it last had one for a browser.
type traffic struct {
	open        atomic.Int64
	last        atomic.Int64
	lastBrowser atomic.Int64
}

func forABrowser(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/live/") || r.URL.Path == "/api/sign-in-links"
}

func (t *traffic) watch(next http.Handler) http.Handler {
	t.last.Store(time.Now().UnixNano())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.open.Add(1)
		defer func() {
			now := time.Now().UnixNano()
			if t.last.Store(now); forABrowser(r) {
				t.lastBrowser.Store(now)
			}
			t.open.Add(-1)
		}()
		next.ServeHTTP(w, r)
	})
}

func (t *traffic) quietFor(d time.Duration) bool {
	return t.open.Load() == 0 && time.Since(time.Unix(0, t.last.Load())) >= d &&
		time.Since(time.Unix(0, t.lastBrowser.Load()))/browserPatience >= d
}

// awaitIdle returns once there are no requests, no work and no attached commands, with the lock
// that keeps new commands waiting. It returns nil if ctx ends first.
func (s *Server) awaitIdle(ctx context.Context) *home.Lock {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		if !s.traffic.quietFor(s.config.IdleAfter) {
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
