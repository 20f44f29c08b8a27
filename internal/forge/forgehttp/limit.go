package forgehttp

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/forge"
)

const (
	// defaultWait is what GitHub asks for after a secondary limit that names no time.
	defaultWait = time.Minute
	// The bounds keep a wrong clock or header from causing a busy loop, or from silencing a client for good.
	minWait = time.Second
	maxWait = 2 * time.Hour
)

func isRateLimit(response *http.Response, words string) bool {
	if response.StatusCode != http.StatusForbidden {
		return response.StatusCode == http.StatusTooManyRequests
	}
	return response.Header.Get("Retry-After") != "" || response.Header.Get("X-RateLimit-Remaining") == "0" ||
		strings.Contains(strings.ToLower(words), "rate limit")
}

// Limit stops all requests until the time that the headers of a rate-limited answer give, and returns the RateLimited error.
func (s *Server) Limit(header http.Header, message string) error {
	now := time.Now()
	limit := forge.Error{Cause: forge.RateLimited, Message: oneLine(message), RetryAt: retryAt(header, now)}
	if limit.RetryAt.Before(now) {
		limit.RetryAt = now.Add(minWait)
	}
	if limit.RetryAt.After(now.Add(maxWait)) {
		limit.RetryAt = now.Add(maxWait)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if limit.RetryAt.After(s.limit.RetryAt) {
		s.limit = limit
	}
	return new(s.limit)
}

func retryAt(header http.Header, now time.Time) time.Time {
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		return now.Add(max(time.Duration(seconds)*time.Second, minWait))
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return at
	}
	// Every answer has the reset time, but it applies only when nothing remains.
	if reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64); err == nil && header.Get("X-RateLimit-Remaining") == "0" {
		return time.Unix(reset, 0)
	}
	return now.Add(defaultWait)
}

func (s *Server) currentLimit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Round drops the monotonic clock, which stops while a laptop sleeps.
	if time.Now().Round(0).Before(s.limit.RetryAt) {
		return new(s.limit)
	}
	return nil
}
