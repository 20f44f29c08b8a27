package server

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestABackgroundServerWaitsLongerForABrowserThanForACommand(t *testing.T) {
	for path, stays := range map[string]time.Duration{
		"/api/companies": time.Minute, "/api/sign-in-links": time.Hour, "/live/acme": time.Hour,
	} {
		synctest.Test(t, func(t *testing.T) {
			var seen traffic
			seen.watch(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil))
			time.Sleep(stays - time.Second)
			if seen.quietFor(time.Minute) {
				t.Errorf("after %s it is idle before %s", path, stays)
			}
			time.Sleep(time.Second)
			if !seen.quietFor(time.Minute) {
				t.Errorf("after %s it is not idle in %s", path, stays)
			}
		})
	}
}
