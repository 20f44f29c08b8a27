package server_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

// climb is the usual fixture: a server with the company Acme and its agent Ada.
type climb struct {
	*servertest.Server
	t    *testing.T
	acme servertest.Company
	ada  *servertest.PuppetAgent
}

func eachClimb(t *testing.T, test func(*testing.T, climb), options ...servertest.Option) {
	t.Helper()
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		test(t, climb{Server: s, t: t, acme: acme, ada: acme.PuppetAgent("Ada", nil)})
	}, options...)
}

// runs lists an issue's runs, oldest first.
func (c climb) runs(issue servertest.JSON) servertest.JSON {
	c.t.Helper()
	runs := c.acme.List("runs?issueId=" + issue.ID())
	slices.Reverse(runs.Value.([]any))
	return runs
}

// settles waits until nothing works on the issue, checks its status and those of its runs, and returns the runs.
func (c climb) settles(issue servertest.JSON, status string, runStatuses ...any) servertest.JSON {
	c.t.Helper()
	c.AwaitIssue(issue.ID()).Has(M{"status": status})
	runs := c.runs(issue)
	runs.Pluck("status").Are(runStatuses...)
	return runs
}

// comment adds a person's comment, with any of reopen, resume and interrupt.
func (c climb) comment(issue servertest.JSON, body string, steering ...string) {
	c.t.Helper()
	comment := M{"body": body}
	for _, name := range steering {
		comment[name] = true
	}
	c.Post("/api/issues/"+issue.ID()+"/comments", comment).Created()
}

func (c climb) conversation(issue servertest.JSON) string {
	c.t.Helper()
	return c.Get("/api/issues/" + issue.ID() + "/comments").OK().Pluck("body").String()
}

func (c climb) mentions(text string, phrases ...string) {
	c.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			c.t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}
