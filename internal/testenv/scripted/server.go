// Package scripted is a stand-in for a model vendor, for tests that run real agent programs.
//
// A Server answers each request with the next Step of its script. Steps, replies and requests
// know no vendor: each vendor's endpoint is a dialect that translates them.
package scripted

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// dialect is one vendor's wire format.
type dialect interface {
	// parse fills in what the request's Body says.
	parse(request *Request) error
	// stream writes a successful reply.
	stream(w http.ResponseWriter, request *Request, reply Reply)
	// outOfQuota is the refusal of a plan whose limit is reached.
	outOfQuota(resetAt time.Time) *Failure
}

// Server is a scripted model on loopback.
type Server struct {
	// URL has no path. It is the base URL to give Claude Code and Gemini CLI.
	URL string

	t testing.TB
	// stepping makes steps run in the order of their requests. It is a separate lock so that a step can call the server's methods.
	stepping sync.Mutex
	mu       sync.Mutex
	script   []Step
	requests []*Request
}

// Start serves the script until the test ends. A request past the script's end fails the test.
func Start(t testing.TB, script ...Step) *Server {
	s := &Server{t: t, script: slices.Clone(script)}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/responses", s.endpoint(responses{}))
	mux.Handle("POST /v1/messages", s.endpoint(messages{}))
	mux.HandleFunc("POST /v1beta/models/{call}", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ":countTokens") {
			_, _ = io.WriteString(w, `{"totalTokens":100}`)
			return
		}
		s.endpoint(gemini{})(w, r)
	})
	// This answer makes Codex fall back from a WebSocket to plain HTTP at once.
	mux.HandleFunc("GET /v1/responses", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUpgradeRequired)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections() // frees the replies that a gate still holds
		server.Close()
	})
	s.URL = server.URL
	return s
}

// BaseURL is the base URL to give Codex.
func (s *Server) BaseURL() string { return s.URL + "/v1" }

// Append adds steps to the end of the script.
func (s *Server) Append(steps ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, steps...)
}

// Requests returns the requests for a model's reply so far, oldest first.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Remaining counts the steps that no request has used up.
func (s *Server) Remaining() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.script)
}

func (s *Server) endpoint(d dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the agent went away
		}
		request := &Request{Path: r.URL.Path, Header: r.Header.Clone(), Body: body, dialect: d}
		if err := d.parse(request); err != nil {
			s.refuse(w, fmt.Errorf("cannot read a request to %s: %w", request.Path, err))
			return
		}
		reply, err := s.next(request)
		if err != nil {
			s.refuse(w, err)
			return
		}
		if reply.Gate != nil && !reply.Gate.pass(r.Context()) {
			return
		}
		if reply.Failure != nil {
			reply.Failure.write(w)
			return
		}
		d.stream(w, request, reply)
	}
}

// next records the request and computes its reply.
func (s *Server) next(request *Request) (Reply, error) {
	s.stepping.Lock()
	defer s.stepping.Unlock()
	step := s.record(request)
	if step == nil {
		return Reply{}, fmt.Errorf("request %d came after the script's last step; the last output was %q", request.Number, request.LastOutput())
	}
	reply := step(request)
	if !reply.Repeat {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.script = s.script[1:]
	}
	return reply, nil
}

func (s *Server) record(request *Request) Step {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	request.Number = len(s.requests)
	if len(s.script) == 0 {
		return nil
	}
	return s.script[0]
}

// refuse uses a status that agents do not retry, so that the test ends soon.
func (s *Server) refuse(w http.ResponseWriter, err error) {
	s.t.Errorf("scripted model: %v", err)
	http.Error(w, err.Error(), http.StatusBadRequest)
}
