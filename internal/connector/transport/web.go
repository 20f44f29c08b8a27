package transport

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const maxRedirects = 5

// web sends each request at most once. net/http silently retries a request that fails on a reused connection, if it can
// replay the body. So a request with a body has no GetBody, and one without a body uses a new connection.
type web struct{ pooled, single *http.Transport }

func newWeb() *web {
	pooled := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		TLSHandshakeTimeout: 15 * time.Second,
		// Close idle connections before common servers do, at five seconds. A call sent just as the server closes has an
		// unknown outcome.
		IdleConnTimeout:        4 * time.Second,
		MaxIdleConnsPerHost:    32,
		MaxResponseHeaderBytes: 1 << 20,
		Protocols:              new(http.Protocols),
	}
	pooled.Protocols.SetHTTP1(true)
	single := pooled.Clone()
	single.DisableKeepAlives = true
	return &web{pooled: pooled, single: single}
}

type webRequest struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
	// follow allows redirects within the URL's origin.
	follow bool
}

func newHeader(credential map[string]string) http.Header {
	header := http.Header{"User-Agent": {"belay"}}
	for name, value := range credential {
		header.Set(name, value)
	}
	return header
}

// send makes a request. A 401 is an error, and any other status is left to the caller. Errors name only the URL's host,
// since the rest may hold a secret.
func (w *web) send(ctx context.Context, r webRequest) (*http.Response, error) {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	for redirects := 0; ; redirects++ {
		request, transport := (&http.Request{Method: r.method, URL: r.url, Header: r.header}).WithContext(traced), w.single
		if len(r.body) > 0 {
			request.Body, request.ContentLength, transport = io.NopCloser(bytes.NewReader(r.body)), int64(len(r.body)), w.pooled
		}
		response, err := transport.RoundTrip(request)
		switch {
		case err != nil && !connected.Load():
			return nil, notSent(broken(ctx, "cannot reach "+r.url.Host, err))
		case err != nil:
			return nil, broken(ctx, "the connection to "+r.url.Host+" broke before the answer", err)
		case response.StatusCode == http.StatusUnauthorized:
			response.Body.Close()
			return nil, notSent(fault.New(fault.CredentialRejected,
				"%s answered 401 Unauthorized; set or renew the connection's credential", r.url.Host))
		}
		next, err := response.Location()
		keepsMethod := response.StatusCode == http.StatusTemporaryRedirect || response.StatusCode == http.StatusPermanentRedirect
		redirected := err == nil && (keepsMethod || response.StatusCode/100 == 3 && len(r.body) == 0)
		if !redirected || !r.follow || redirects == maxRedirects || !sameOrigin(next, r.url) {
			return response, nil
		}
		response.Body.Close()
		r.url = next
	}
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

func parseURL(raw string) (*url.URL, error) {
	parsed, err := url.Parse(raw)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, fault.New(fault.ConnectionUnavailable, "the connection's URL is not an http or https URL")
	}
	return parsed, nil
}

// statusError turns a response with a failing status into an error. start is the beginning of its body.
func statusError(response *http.Response, start []byte) error {
	host, status := response.Request.URL.Host, response.StatusCode
	if next, err := response.Location(); err == nil && status/100 == 3 {
		return fault.New(fault.ConnectionProtocol, "%s redirects to %s://%s, which is not followed; give the connection the final URL",
			host, next.Scheme, next.Host)
	}
	code := fault.ConnectionProtocol
	if status >= 500 || status == http.StatusTooManyRequests || status == http.StatusForbidden {
		code = fault.ConnectionUnavailable
	}
	return fault.New(code, "%s answered %d %s: %s", host, status, http.StatusText(status), proc.OneLine(string(start)))
}

func readBounded(ctx context.Context, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxMessageBytes+1))
	if err != nil {
		return nil, broken(ctx, "the answer was cut short", err)
	}
	if len(data) > maxMessageBytes {
		return nil, errHugeMessage
	}
	return data, nil
}

// body is a response body. Its call counts as in progress, and keeps the session open, until it is closed.
type body struct {
	io.ReadCloser
	ctx    context.Context
	finish func()
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a reader's end is never wrapped
		err = broken(b.ctx, "the answer was cut short", err)
	}
	return n, err
}

func (b *body) Close() error {
	defer b.finish()
	return b.ReadCloser.Close()
}
