package server_test

import (
	"fmt"
	"testing"

	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAssignmentGivesOneRunThatEndsDone(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		issue := c.acme.Issue("Coil the rope", M{"description": "All sixty metres."})
		c.settles(issue, "backlog")
		c.Patch("/api/issues/"+issue.ID(), M{"assigneeAgentId": c.ada.ID}).OK()
		p := c.ada.Next()
		c.mentions(p.Prompt, "ACME-1: Coil the rope", "All sixty metres.")
		c.Get("/api/issues/ACME-1").OK().Has(M{"status": "in_progress"})
		p.Exit(0)
		c.settles(issue, "done", "succeeded").Has(M{"0.wakeReason": "assigned", "0.report": "done", "0.responsibleUserId": "operator"})
	})
}

func TestAgentsOwnCommentsWakeNobody(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		issue, p := c.ada.Start("Talk", nil)
		p.Call("report_progress", M{"body": "Halfway."}).OK()
		p.API.Post("/api/issues/ACME-1/comments", M{"body": "Nearly there."}).Created()
		// The issue stays open, so a wake would start a run.
		p.Call("finish_task", M{"disposition": "needs_review", "summary": "Have a look."}).OK()
		p.Exit(0)
		c.settles(issue, "in_review", "succeeded")
	})
}

func TestCommentsDuringARunMergeIntoOneMoreRun(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		issue, first := c.ada.Start("Paint it", nil)
		for _, body := range []string{"In red.", "Two coats.", "By noon."} {
			c.comment(issue, body)
		}
		first.Call("finish_task", M{"disposition": "done", "summary": "It is blue."}).OK()
		first.Exit(0)
		second := c.ada.Next()
		c.Get("/api/issues/ACME-1").OK().Has(M{"status": "in_progress"})
		c.mentions(second.Prompt, "In red.", "Two coats.", "By noon.", "It is blue.")
		second.Exit(0)
		c.settles(issue, "done", "succeeded", "succeeded").Pluck("wakeReason").Are("assigned", "comment")
	})
}

func TestCommentDeliveredByAToolGivesNoOtherRun(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		for disposition, status := range map[string]string{"done": "done", "needs_review": "in_review"} {
			issue, p := c.ada.Start("Paint it", nil)
			c.comment(issue, "In red.")
			p.Call("get_task_context", nil).OK().Has(M{"comments.0.body": "In red."})
			p.Call("finish_task", M{"disposition": disposition, "summary": "It is red."}).OK()
			p.Exit(0)
			c.settles(issue, status, "succeeded")
		}
	})
}

func TestCommentWakesAParkedIssueOnlyWhenItSaysSo(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		for _, parked := range []struct{ status, steering string }{{"done", "reopen"}, {"cancelled", "resume"}, {"backlog", "resume"}} {
			issue := c.ada.Assign("Later", M{"status": parked.status})
			c.comment(issue, "Just a note.")
			if parked.status == "backlog" {
				c.comment(issue, "It is not closed.", "reopen")
			}
			c.settles(issue, parked.status)

			c.comment(issue, "Go now.", parked.steering)
			p := c.ada.Next()
			c.mentions(p.Prompt, "Just a note.", "Go now.")
			p.Exit(0)
			c.settles(issue, "done", "succeeded").Has(M{"0.wakeReason": "reopened"})
		}
	})
}

func TestInterruptingCommentReplacesTheLiveRun(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		issue, first := c.ada.Start("Go left", nil)
		first.Must("echo left >way")
		c.comment(issue, "No, go right.", "interrupt")
		second := c.ada.Next()
		c.mentions(second.Prompt, "No, go right.")
		second.Must("grep left way")
		second.Exit(0)
		c.mentions(c.settles(issue, "done", "cancelled", "succeeded").Text("0.reason"), "interrupted")
	})
}

func TestLastBlockerAndLastChildWakeThoseWhoWait(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		blocker := c.acme.Issue("Buy rope", nil)
		issue := c.ada.Assign("Climb", M{"blockedByIssueIds": []string{blocker.ID()}})
		child := c.acme.Issue("Pack", M{"parentId": issue.ID()})
		c.settles(issue, "blocked")

		c.Patch("/api/issues/"+blocker.ID(), M{"status": "done"}).OK()
		c.ada.Next().Exit(0)
		c.settles(issue, "blocked", "succeeded")

		c.Patch("/api/issues/"+child.ID(), M{"status": "cancelled"}).OK()
		c.ada.Next().Exit(0)
		c.settles(issue, "done", "succeeded", "succeeded").Pluck("wakeReason").Are("blockers_done", "children_closed")
	})
}

func TestRunnerNeverHasMoreLiveRunsThanItsLimit(t *testing.T) {
	const limit, total = 3, 9
	eachFixture(t, func(t *testing.T, c fixture) {
		var issues []servertest.JSON
		for i := range total {
			issues = append(issues, c.ada.Assign(fmt.Sprint("Pitch ", i), nil))
		}
		var alive []*servertest.Puppet
		for started := 1; started <= total; started++ {
			if alive = append(alive, c.ada.Next()); len(alive) == limit {
				c.Await("the other issues to be queued", func() bool { return len(c.acme.List("runs").Items()) == total })
				if running := len(c.acme.List("runs?status=running").Items()); running != limit {
					t.Fatalf("%d runs are running, want %d", running, limit)
				}
				alive[0].Exit(0)
				alive = alive[1:]
			}
		}
		for _, p := range alive {
			p.Exit(0)
		}
		for _, issue := range issues {
			c.settles(issue, "done", "succeeded")
		}
	}, func(config *server.Config) { config.MaxRuns = limit })
}
