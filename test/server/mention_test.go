package server_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAMentionConsultsAnAgentWhoChangesNothing(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		repository, bo := servertest.NewRepository(t), c.acme.PuppetAgent("Bo", nil)
		issue, p := c.ada.Start("Work", M{"projectId": c.acme.Project("Site", M{"repository": repository.Dir}).ID()})
		p.Must("echo knot > work")
		p.Call("finish_task", M{"disposition": "needs_review", "summary": "@bo please review; I am @Ada."}).OK()
		p.Exit(0)

		reviewer := bo.Next()
		tip := repository.Git("rev-parse", "belay/ACME-1")
		c.mentions(reviewer.Prompt+reviewer.Must("cat work"), "not your task", "please review", "knot")
		reviewer.Must("echo meddled > work; git commit -qam meddle; echo litter > litter")
		reviewer.Call("block_task", M{"reason": "x"}).Refused(403, "tool_not_advertised")
		reviewer.API.Patch("/api/issues/ACME-1", M{"title": "Mine"}).Refused(403, "read_only_mode")
		reviewer.Call("finish_task", M{"disposition": "done", "summary": "Looks sound."}).OK()
		reviewer.Exit(0)

		c.settles(issue, "in_review", "succeeded", "succeeded").Pluck("role").Are("assignee", "consulted")
		c.mentions(c.conversation(issue), "Looks sound.")
		c.comment(issue, "Go on.")
		if left := c.ada.Next().Must("cat work; git status --short"); left != "knot" || repository.Git("rev-parse", "belay/ACME-1") != tip {
			t.Errorf("the reviewer left %q, or moved the branch", left)
		}
	})
}

func TestAgentsThatKeepMentioningEachOtherStopWithOneNotice(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		bo := c.acme.PuppetAgent("Bo", nil)
		issue := c.ada.Assign("Talk", nil)
		for range 5 {
			for _, turn := range []struct {
				agent *servertest.PuppetAgent
				says  string
			}{{c.ada, "@Bo?"}, {bo, "@Ada!"}} {
				p := turn.agent.Next()
				p.Call("finish_task", M{"disposition": "needs_review", "summary": turn.says}).OK()
				p.Exit(0)
			}
		}
		c.AwaitIssue(issue.ID()).Has(M{"status": "blocked"})
		if runs, notices := len(c.runs(issue).Items()), strings.Count(c.conversation(issue), "no person taking part"); runs != 10 ||
			notices != 1 {
			t.Errorf("%d runs and %d notices", runs, notices)
		}
		c.inbox("chain_stopped").Has(M{"0.issueId": issue.ID()})
		c.comment(issue, "Wrap up.")
		c.inbox()
		c.ada.Next().Exit(0)
		c.AwaitIssue(issue.ID()).Has(M{"status": "done"})
	})
}
