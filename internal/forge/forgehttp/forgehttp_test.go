package forgehttp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/forge"
)

func serve(t *testing.T, handler http.HandlerFunc) (_ *Server, url string) {
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	server, err := New(listener.URL)
	if err != nil {
		t.Fatal(err)
	}
	return server, listener.URL
}

func failureOf(t *testing.T, handler http.HandlerFunc) *forge.Error {
	t.Helper()
	server, url := serve(t, handler)
	response, err := (&http.Client{Transport: server.Transport("token secret")}).Get(url + "/path?signature=secret")
	if err == nil {
		response.Body.Close()
		t.Fatal("the request succeeded")
	}
	failure, _ := errors.AsType[*forge.Error](Failure(err))
	if strings.Contains(failure.Message, "secret") {
		t.Errorf("the message is %q", failure.Message)
	}
	return failure
}

func TestAFailureHasTheForgesWords(t *testing.T) {
	for _, row := range []struct {
		status      int
		body, words string
		cause       forge.Cause
	}{
		{401, `{"message": "bad token\nsecret"}`, "bad token *** (401 for GET ", forge.Unauthorized},
		{403, "\x1bplain", "plain (403", forge.Forbidden},
		{410, "", "Gone (410", forge.NotFound},
		{422, `{"message": "No", "errors": ["a", {"message": "b"}, {"field": "head", "code": "bad"}]}`, "No: a: b: head bad", forge.Refused},
		{502, "<html>page</html>", "Bad Gateway (502", forge.Unavailable},
		{304, "", "the answer to GET", forge.Unavailable},
		{200, `{"cut": `, "the answer to GET", forge.Unavailable},
	} {
		got := failureOf(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(row.status)
			fmt.Fprint(w, row.body)
		})
		if got.Cause != row.cause || !strings.HasPrefix(got.Message, row.words) {
			t.Errorf("%d: got %#v", row.status, got)
		}
	}
}

func TestWhenARateLimitEnds(t *testing.T) {
	reset := fmt.Sprint(time.Now().Add(time.Hour).Unix())
	for _, row := range []struct {
		retryAfter, remaining, reset string
		want                         time.Duration
	}{
		{"600", "0", reset, 10 * time.Minute},
		{time.Now().Add(20 * time.Minute).UTC().Format(http.TimeFormat), "", "", 20 * time.Minute},
		{"", "0", reset, time.Hour},
		{"", "4000", reset, defaultWait},
		{"", "0", "1", minWait},
		{"999999999", "", "", maxWait},
	} {
		got := failureOf(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", row.retryAfter)
			w.Header().Set("X-RateLimit-Remaining", row.remaining)
			w.Header().Set("X-RateLimit-Reset", row.reset)
			http.Error(w, "You have exceeded a rate limit", http.StatusForbidden)
		})
		if got.Cause != forge.RateLimited || (time.Until(got.RetryAt)-row.want).Abs() > 20*time.Second {
			t.Errorf("%v: got %#v", row, got)
		}
	}
}

func endless(w http.ResponseWriter, _ *http.Request) {
	chunk := strings.Repeat("123456\n", 1<<16)
	for {
		if _, err := io.WriteString(w, chunk); err != nil {
			return
		}
	}
}

func TestAnEndlessAnswerOrRedirectIsCutOff(t *testing.T) {
	if got := failureOf(t, endless); !strings.Contains(got.Message, "larger than") {
		t.Errorf("got %#v", got)
	}
	loop := func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/again", http.StatusFound) }
	if got := failureOf(t, loop); !strings.Contains(got.Message, "redirected more than") {
		t.Errorf("got %#v", got)
	}
	server, url := serve(t, endless)
	if diff, err := server.DownloadDiff(t.Context(), url, "token secret", "text/plain"); len(diff) != forge.MaxDiffBytes/7*7 {
		t.Errorf("got %d bytes, %v", len(diff), err)
	}
}

func TestTheCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	var cache etagCache
	body := make([]byte, maxCacheBytes/8)
	for i := range 20 {
		cache.put(&cachedAnswer{key: fmt.Sprint(i), body: body})
		cache.put(&cachedAnswer{key: fmt.Sprint(i), body: body})
		cache.get("0")
	}
	if cache.bytes > maxCacheBytes || len(cache.entries) != 7 || cache.get("0") == nil || cache.get("1") != nil || cache.get("19") == nil {
		t.Errorf("the cache has %d entries of %d bytes", len(cache.entries), cache.bytes)
	}
}
