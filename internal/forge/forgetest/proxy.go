package forgetest

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"
)

// Request is an API or git request that has reached the proxy.
type Request struct {
	Method, Path string
	Query        url.Values
	Header       http.Header
	Body         []byte
	// Status is that of the answer. It is 0 until there is one, and for one that was dropped.
	Status int
}

// Interceptor answers in the forge's place. It may pass the request on to forge.
type Interceptor func(w http.ResponseWriter, r *http.Request, forge http.Handler)

type rule struct {
	match     Match
	intercept Interceptor
	once      bool
}

// Proxy stands between the code under test and the forge.
type Proxy struct {
	forge http.Handler

	mu       sync.Mutex
	requests []*Request
	rules    []*rule
}

func startProxy(tb testing.TB, forge http.Handler) (_ *Proxy, address string) {
	proxy := &Proxy{forge: forge}
	server := httptest.NewServer(http.HandlerFunc(proxy.serve))
	tb.Cleanup(server.Close)
	return proxy, server.URL
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the sender has gone
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	request := &Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Header: r.Header.Clone(), Body: body}
	answer := httptest.NewRecorder()
	if intercept := p.record(request); intercept != nil {
		intercept(answer, r, p.forge)
	} else {
		p.forge.ServeHTTP(answer, r)
	}
	p.mu.Lock()
	request.Status = answer.Code
	p.mu.Unlock()
	relay(w, answer)
}

func relay(w http.ResponseWriter, answer *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()) // the sender may have gone
}

// record notes a request, and returns the newest interceptor that matches it, if any.
func (p *Proxy) record(request *Request) Interceptor {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, request)
	for i, rule := range slices.Backward(p.rules) {
		if rule.match(*request) {
			if rule.once {
				p.rules = slices.Delete(p.rules, i, i+1)
			}
			return rule.intercept
		}
	}
	return nil
}

func (p *Proxy) add(added *rule) (remove func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, added)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.rules = slices.DeleteFunc(p.rules, func(other *rule) bool { return other == added })
	}
}

// Requests lists those that match, in the order in which they came.
func (p *Proxy) Requests(match Match) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var requests []Request
	for _, request := range p.requests {
		if match(*request) {
			requests = append(requests, *request)
		}
	}
	return requests
}

// Counted is how many requests GitHub would count against its limit: those to the API whose answer was not 304.
func (p *Proxy) Counted() int {
	return len(p.Requests(func(r Request) bool { return API(r) && r.Status != 0 && r.Status != http.StatusNotModified }))
}

// ForgetRequests makes Requests and Counted start again from nothing.
func (p *Proxy) ForgetRequests() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

// Intercept hands every request that matches to intercept, until stop is called.
func (p *Proxy) Intercept(match Match, intercept Interceptor) (stop func()) {
	return p.add(&rule{match: match, intercept: intercept})
}

// InterceptOnce hands the next request that matches to intercept. The channel is closed when that has returned.
func (p *Proxy) InterceptOnce(match Match, intercept Interceptor) <-chan struct{} {
	done := make(chan struct{})
	p.add(&rule{match: match, once: true, intercept: func(w http.ResponseWriter, r *http.Request, forge http.Handler) {
		defer close(done)
		intercept(w, r, forge)
	}})
	return done
}
