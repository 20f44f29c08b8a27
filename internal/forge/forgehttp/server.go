// Package forgehttp sends the requests of the forge clients. It bounds each in time and size, keeps the credential on the forge's
// own host, never repeats a write, obeys rate limits, and turns every failure into a *forge.Error.
package forgehttp

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/forge"
)

const (
	requestTimeout  = time.Minute
	downloadTimeout = 3 * time.Minute
	maxAnswerBytes  = 64 << 20
	maxRedirects    = 5
)

// MaxPages ends a list that a faulty server would let go on for ever.
const MaxPages = 2000

// Server is one credential's connection to a forge. It is safe for concurrent use.
type Server struct {
	origin *url.URL
	cache  etagCache

	mu sync.Mutex
	// limit is the last rate limit. Nothing is sent before its RetryAt.
	limit forge.Error
}

// New returns a Server that sends credentials only to the scheme, host and port of address.
func New(address string) (*Server, error) {
	origin, err := url.Parse(address)
	if err != nil || origin.Scheme != "http" && origin.Scheme != "https" || origin.Host == "" ||
		origin.User != nil || origin.RawQuery != "" || origin.Fragment != "" {
		return nil, Errorf(forge.Refused, "a forge's URL must be a plain web address, such as https://git.example.com")
	}
	return &Server{origin: origin}, nil
}

// CheckToken refuses a token that cannot be sent in a header.
func CheckToken(token string) error {
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Errorf(forge.Unauthorized, "the token is empty, or has a space or another character that no token has")
	}
	return nil
}

// RoundTripFunc is a function as an http.RoundTripper.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// Transport sends JSON requests with that Authorization header. Any answer but a success is an error, which Failure unwraps.
func (s *Server) Transport(authorization string) RoundTripFunc {
	return func(request *http.Request) (*http.Response, error) {
		ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
		defer cancel()
		return s.exchange(request.Clone(ctx), authorization)
	}
}

func (s *Server) exchange(request *http.Request, authorization string) (*http.Response, error) {
	var cached *cachedAnswer
	key := request.Header.Get("Accept") + " " + request.URL.String()
	if request.Method == http.MethodGet {
		cached = s.cache.get(key)
	}
	if cached != nil {
		request.Header.Set("If-None-Match", cached.etag)
	}
	response, err := s.send(request, authorization, false)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return nil, noAnswer(request, err)
	case len(body) > maxAnswerBytes:
		return nil, Errorf(forge.Unavailable, "the answer to %s is larger than %d MiB", describe(request), maxAnswerBytes>>20)
	case response.StatusCode == http.StatusNotModified && cached != nil:
		response.StatusCode, body = http.StatusOK, cached.body
		if response.Header.Get("Link") == "" {
			response.Header.Set("Link", cached.link)
		}
	case response.StatusCode != http.StatusNoContent && !json.Valid(body):
		return nil, Errorf(forge.Unavailable, "the answer to %s is not JSON: check the forge's URL and kind", describe(request))
	case request.Method == http.MethodGet && response.Header.Get("ETag") != "":
		s.cache.put(&cachedAnswer{key: key, etag: response.Header.Get("ETag"), link: response.Header.Get("Link"), body: body})
	}
	answer := *response
	answer.Body, answer.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return &answer, nil
}

// Download gives read the answer to a GET. It follows a redirect to another host, but without the credential.
func (s *Server) Download(ctx context.Context, address, authorization, accept string, read func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return Errorf(forge.Refused, "%v", err)
	}
	request.Header.Set("Accept", accept)
	response, err := s.send(request, authorization, true)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := read(response.Body); err != nil {
		return noAnswer(request, err)
	}
	return nil
}

// DownloadDiff returns the whole lines among the first forge.MaxDiffBytes of a diff.
func (s *Server) DownloadDiff(ctx context.Context, address, authorization, accept string) (string, error) {
	var diff []byte
	err := s.Download(ctx, address, authorization, accept, func(body io.Reader) (err error) {
		diff, err = io.ReadAll(io.LimitReader(body, forge.MaxDiffBytes))
		return err
	})
	if err != nil {
		return "", err
	}
	if len(diff) == forge.MaxDiffBytes {
		diff = diff[:bytes.LastIndexByte(diff, '\n')+1]
	}
	return string(diff), nil
}
