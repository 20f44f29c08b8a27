package servertest

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/store"
)

// Stream is an open stream of server-sent events.
type Stream struct {
	t     *testing.T
	lines *bufio.Reader
}

// Message is one server-sent event. The last of a run has the Event "done", and the run as its data.
type Message struct {
	JSON
	EventID, Event string
}

// Stream opens the events at path.
func (c Caller) Stream(path string) *Stream {
	c.t.Helper()
	response, err := c.With("Accept", "text/event-stream").send(http.MethodGet, path, nil) //nolint:bodyclose // closed at clean-up
	must(c.t, err)
	c.t.Cleanup(func() { _ = response.Body.Close() })
	if kind := response.Header.Get("Content-Type"); response.StatusCode != http.StatusOK || kind != "text/event-stream" {
		c.t.Fatalf("GET %s: got %d %s, want a stream", path, response.StatusCode, kind)
	}
	return &Stream{t: c.t, lines: bufio.NewReader(response.Body)}
}

// Next waits for the next event. A stream that ends first ends the test.
func (s *Stream) Next() (message Message) {
	s.t.Helper()
	for {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			s.t.Fatalf("the stream ended before its next event: %v", err)
		}
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); field {
		case "id":
			message.EventID = value
		case "event":
			message.Event = value
		case "data":
			message.JSON = Parse(s.t, value)
		case "":
			if message.t != nil {
				return message
			}
		}
	}
}

// Rest waits for the server to end the stream, and returns all that was not yet read.
func (s *Stream) Rest() string {
	s.t.Helper()
	rest, err := io.ReadAll(s.lines)
	must(s.t, err)
	return string(rest)
}

// AwaitRun returns a run once it has ended.
func (s *Server) AwaitRun(id string) JSON {
	s.t.Helper()
	for stream := s.Stream("/api/runs/" + id + "/events"); ; {
		if message := stream.Next(); message.Event == "done" {
			return message.JSON
		}
	}
}

// AwaitIssue returns an issue once no run on it is live or about to start.
func (s *Server) AwaitIssue(id string) (issue JSON) {
	s.t.Helper()
	s.Await("issue "+id+" to settle", func() bool {
		issue = s.Get("/api/issues/" + id).OK().JSON
		return issue.At("working").Value == false
	})
	return issue
}

// Await returns once done is true. It asks again whenever a wake or a run changes.
func (s *Server) Await(what string, done func() bool) {
	s.t.Helper()
	runs, leaveRuns := s.Store.Subscribe(store.TopicRuns)
	defer leaveRuns()
	wakes, leaveWakes := s.Store.Subscribe(store.TopicWakes)
	defer leaveWakes()
	for hung := time.After(patience); !done(); {
		select {
		case <-runs:
		case <-wakes:
		case <-time.After(250 * time.Millisecond): // not every change has a signal
		case <-hung:
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}
