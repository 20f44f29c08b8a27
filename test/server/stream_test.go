package server_test

import (
	"strconv"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAStreamResumesAfterTheLastEventSeen(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		_, p := s.Company("Acme").PuppetAgent("Ada", nil).Start("Work", nil)
		path := "/api/runs/" + p.RunID + "/events"
		var seen []any
		readUntil := func(stream *servertest.Stream, last func(servertest.Message) bool) servertest.Message {
			for {
				message := stream.Next()
				if message.Event != "done" {
					if seen = append(seen, message.Value); message.EventID != strconv.Itoa(len(seen)) || message.Int("seq") != len(seen) {
						t.Fatalf("event %d came with the id %q: %s", len(seen), message.EventID, message.JSON)
					}
				}
				if last(message) {
					return message
				}
			}
		}
		live := s.Stream(path)
		p.Print("one\n\ndata: two\n")
		output := readUntil(live, func(m servertest.Message) bool { return m.Text("kind") == "output" })
		output.Has(M{"name": "stdout", "text": "one\n\ndata: two\n"})

		p.Call("get_task_context", nil).OK()
		resumed := s.With("Last-Event-ID", output.EventID).Stream(path)
		p.Print("\xff\x00\n")
		p.Exit(0)
		done := readUntil(resumed, func(m servertest.Message) bool { return m.Event == "done" })
		done.Is(s.Get("/api/runs/" + p.RunID).OK().Has(M{"status": "succeeded"}).Value)
		wantPhrases(t, s.Get(path).OK().String(), "\uFFFD"+`\u0000\n`)

		s.Restart()
		s.Get(path).OK().Are(seen...)
		s.Get(path + "?after=2").OK().Are(seen[2:]...)
		s.Get(path + "?cursor=" + s.Get(path+"?limit=2").Header.Get("X-Next-Cursor")).OK().Are(seen[2:]...)
		s.Stream(path + "?after=2").Next().Is(seen[2])
		s.With("Last-Event-ID", strconv.Itoa(len(seen))).Stream(path).Next().Is(done.Value)
		s.With("Last-Event-ID", "latest").Get(path+"/stream").Refused(400, "invalid")
	})
}
