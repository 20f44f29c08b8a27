package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/server/metrics"
	"github.com/belay/belay/internal/wire"
)

// httpServer returns the HTTP server that routes requests to the API, the metrics and the console. When the context serving
// ends, it cancels streaming requests, which would otherwise never finish, and lets other requests complete.
func (s *Server) httpServer(serving context.Context) *http.Server {
	name, _, _ := net.SplitHostPort(s.config.Addr)
	allowed := append(slices.Clone(s.config.AllowedHosts), strings.ToLower(name))
	dispatch := func(w http.ResponseWriter, r *http.Request) {
		if isStream(r) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(serving, cancel)()
			r = r.WithContext(ctx)
		}
		switch {
		case strings.HasPrefix(r.URL.Path, "/api/") || r.URL.Path == "/api":
			s.metrics.Observe(s.api, w, r)
		case r.URL.Path == metrics.Path:
			s.metrics.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, metrics.ProfilePath):
			s.metrics.ServeProfile(w, r)
		default:
			s.metrics.Observe(s.console, w, r)
		}
	}
	return &http.Server{
		Handler:           s.traffic.watch(onlyOwnHosts(allowed, http.HandlerFunc(dispatch))),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.config.Log.Handler(), slog.LevelWarn),
	}
}

func isStream(r *http.Request) bool {
	path := r.URL.Path
	return r.Method == http.MethodGet &&
		(path == wire.LinkPath || strings.HasPrefix(path, "/live/") || strings.HasSuffix(path, "/events/stream") ||
			strings.HasPrefix(path, "/api/runs/") && strings.HasSuffix(path, "/terminal") ||
			strings.HasSuffix(path, "/events") && strings.Contains(r.Header.Get("Accept"), "text/event-stream"))
}
