package server

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/server/home"
)

// traffic knows when the server last had a request.
type traffic struct {
	open atomic.Int64
	last atomic.Int64
}

func (t *traffic) watch(next http.Handler) http.Handler {
	t.last.Store(time.Now().UnixNano())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.open.Add(1)
		defer func() {
			t.last.Store(time.Now().UnixNano())
			t.open.Add(-1)
		}()
		next.ServeHTTP(w, r)
	})
}

func (t *traffic) quietFor(d time.Duration) bool {
	return t.open.Load() == 0 && time.Since(time.Unix(0, t.last.Load())) >= d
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
