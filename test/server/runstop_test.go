package server_test

import (
	"testing"

	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// leaveChild starts a background process, and returns a check that it is gone.
func (c fixture) leaveChild(p *servertest.Puppet) (wantGone func()) {
	c.t.Helper()
	child := p.Must("sleep 600 & echo " + testenv.ProcessName("$!"))
	return func() {
		c.t.Helper()
		testenv.WantGone(c.t, child)
	}
}

func TestCancelEndsTheRunKeepsItsWorkAndPutsTheIssueBackToTodo(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		repository := servertest.NewRepository(t)
		issue, p := c.ada.Start("Dig", M{"projectId": c.acme.Project("Site", M{"repository": repository.Dir}).ID()})
		p.Must("echo halfway >notes")
		wantGone := c.leaveChild(p)
		c.comment(issue, "This must not start it again.")
		c.Post("/api/runs/"+p.RunID+"/cancel", nil).OK()
		c.settles(issue, "todo", "cancelled").Has(M{"0.reason": "a person cancelled it", "0.delivery": "pushed"})
		wantGone()
		c.mentions(repository.Git("show", "belay/ACME-1:notes"), "halfway")
		c.Post("/api/runs/"+p.RunID+"/cancel", nil).OK().Has(M{"status": "cancelled"})
	})
}

func TestCancelledQueuedRunNeverStarts(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		first, p := c.ada.Start("First", nil)
		second := c.ada.Assign("Second", nil)
		c.Await("the second run", func() bool { return len(c.runs(second).Items()) == 1 })
		c.Post("/api/runs/"+c.runs(second).Text("0.id")+"/cancel", nil).OK().Has(M{"status": "cancelled"})
		p.Exit(0)
		c.settles(first, "done", "succeeded")
		c.settles(second, "todo", "cancelled").Has(M{"0.startedAt": nil})
	}, func(config *server.Config) { config.MaxRuns = 1 })
}

func TestIssueClosedDuringARunStaysClosed(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		issue, p := c.ada.Start("Dig", nil)
		c.Patch("/api/issues/"+issue.ID(), M{"status": "done"}).OK()
		p.Exit(1)
		c.settles(issue, "done", "failed")

		issue, _ = c.ada.Start("Fill", nil)
		c.Patch("/api/issues/"+issue.ID(), M{"status": "cancelled"}).OK()
		c.settles(issue, "cancelled", "cancelled")
	})
}

func TestPauseStopsAnAgentAndResumeTakesItsWorkUpAgain(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		begun, _ := c.ada.Start("Begun", nil)
		c.Post("/api/agents/"+c.ada.ID+"/pause", nil).OK()
		waiting := c.ada.Assign("Waiting", nil)
		c.comment(waiting, "Merged with the assignment.")
		c.settles(begun, "in_progress", "cancelled").Has(M{"0.reason": "the agent was paused"})
		c.settles(waiting, "todo")

		c.Post("/api/agents/"+c.ada.ID+"/resume", nil).OK()
		c.ada.Next().Exit(0)
		c.ada.Next().Exit(0)
		c.settles(begun, "done", "cancelled", "succeeded")
		c.settles(waiting, "done", "succeeded").Has(M{"0.wakeReason": "assigned"})
	})
}

func TestRestartInterruptsARunAndWorkGoesOn(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		issue, p := c.ada.Start("Dig", nil)
		// Twice, since a restart must not use up the one retry.
		for range 2 {
			p.Must("echo spade >>dug")
			wantGone := c.leaveChild(p)
			c.Stop()
			wantGone()
			c.Restart()
			p = c.ada.Next()
			c.mentions(p.Prompt, "worked on this task before")
		}
		c.mentions(p.Must("cat dug"), "spade\nspade")
		p.Exit(0)
		runs := c.settles(issue, "done", "interrupted", "interrupted", "succeeded")
		runs.Has(M{"2.contextDigest": runs.Text("0.contextDigest")})
	})
}
