package forgetest

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Match picks requests. It must not call the Proxy.
type Match func(Request) bool

// Any matches every request.
func Any(Request) bool { return true }

// API matches requests to the REST and GraphQL APIs.
func API(r Request) bool { return strings.HasPrefix(r.Path, "/api/") }

// Pushes matches the request in which git sends its commits.
func Pushes(r Request) bool { return strings.HasSuffix(r.Path, "/git-receive-pack") }

// Writes matches the API requests that change something. A GraphQL query and the minting of a token do not.
func Writes(r Request) bool {
	if r.Path == "/api/graphql" {
		return bytes.Contains(r.Body, []byte(`"mutation`))
	}
	return API(r) && r.Method != http.MethodGet && !strings.HasSuffix(r.Path, "/access_tokens")
}

// Route matches a method, and a regular expression for the end of the path, such as `/issues/\d+/comments`.
func Route(method, pathEnd string) Match {
	pattern := regexp.MustCompile("(?:" + pathEnd + ")$")
	return func(r Request) bool { return r.Method == method && pattern.MatchString(r.Path) }
}

// Fail answers with a status and a message, as both forges do.
func Fail(status int, message string) Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		writeJSON(w, status, object{"message": message})
	}
}

// RateLimit answers as GitHub does when the hour's requests are used up. The time is cut to the second.
func RateLimit(until time.Time) Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(until.Unix(), 10))
		writeJSON(w, http.StatusForbidden, object{"message": "API rate limit exceeded"})
	}
}

// RetryAfter answers as a secondary rate limit does.
func RetryAfter(seconds int) Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
		writeJSON(w, http.StatusTooManyRequests, object{"message": "You have exceeded a secondary rate limit"})
	}
}

// LoseAnswer lets the forge carry out the request, calls then unless it is nil, and drops the connection.
func LoseAnswer(then func()) Interceptor {
	return func(_ http.ResponseWriter, r *http.Request, forge http.Handler) {
		forge.ServeHTTP(httptest.NewRecorder(), r.WithContext(context.WithoutCancel(r.Context())))
		if then != nil {
			then()
		}
		panic(http.ErrAbortHandler)
	}
}

// LoseRequest drops the connection before the forge has seen the request.
func LoseRequest(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// object is a JSON object.
type object = map[string]any

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // the values are this package's own
	}
	return data
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(encode(value)) // the sender may have gone
}
