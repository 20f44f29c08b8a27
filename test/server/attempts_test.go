package server_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// attempted is an issue with attempts, whose agents wait for orders.
type attempted struct {
	fixture
	repository servertest.Repository
	issue      servertest.JSON
	path       string
	// puppets are in the order of the attempts' numbers.
	puppets []*servertest.Puppet
}

func (c fixture) attempt(count int, others ...*servertest.PuppetAgent) attempted {
	c.t.Helper()
	a := attempted{fixture: c, repository: servertest.NewRepository(c.t)}
	project := c.acme.Project("Crag", M{"repository": a.repository.Dir, "check": "test -f top"})
	a.issue = c.acme.Issue("Climb", M{"projectId": project.ID()})
	a.path = "/api/issues/" + a.issue.ID()
	c.comment(a.issue, "Mind the overhang.")
	agents, ids := append([]*servertest.PuppetAgent{c.ada}, others...), []string{}
	for _, agent := range agents {
		ids = append(ids, agent.ID)
	}
	started := c.Post(a.path+"/attempts", M{"count": count, "agentIds": ids}).Created()
	byRun := map[string]*servertest.Puppet{}
	for i := range count {
		p := agents[i%len(agents)].Next()
		byRun[p.RunID] = p
	}
	for _, attempt := range started.At("attempts").Items() {
		a.puppets = append(a.puppets, byRun[attempt.Text("run.id")])
	}
	return a
}

func (a attempted) handIn(number int, script string) {
	a.t.Helper()
	p := a.puppets[number-1]
	p.Must(script)
	p.Call("finish_task", M{"disposition": "done", "summary": "Reach the top"}).OK()
	a.finish(p)
}

func (a attempted) ended() servertest.JSON {
	a.t.Helper()
	a.Await("the attempts to end", func() bool { return a.Get(a.path+"/attempts").Text("status") != "running" })
	return a.Get(a.path + "/attempts").At("attempts")
}

func (a attempted) wantBranches(want string) {
	a.t.Helper()
	a.Await("only the branches "+want, func() bool {
		a.Post("/api/gc", M{}).OK()
		return a.repository.Git("for-each-ref", "--format=%(refname:short)", "refs/heads/belay") == want
	})
}

func TestAttemptsAreRankedAndThePickedOneBecomesTheIssuesWork(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(t *testing.T, c fixture) {
		bob := c.acme.PuppetAgent("Bob", nil)
		a := c.attempt(4, bob)
		for _, p := range a.puppets {
			c.mentions(p.Prompt, "# ACME-1: Climb", "Mind the overhang.", "test -f top")
			if p.Prompt != a.puppets[0].Prompt {
				t.Errorf("the prompts differ:\n%s\n%s", p.Prompt, a.puppets[0].Prompt)
			}
			c.uses(p, M{"inputTokens": 10, "reportedCostMicros": 1000})
		}
		a.puppets[0].Call("create_task", M{"title": "More"}).Refused(403, "replay_restricted")
		a.handIn(1, "echo 1 > ledge")
		a.handIn(2, "seq 3 > top")
		c.Post(a.path+"/pick", M{"attempt": 4}).Refused(409, "conflict")
		a.handIn(3, "true")
		a.handIn(4, "echo 1 > top")

		ranked := a.ended()
		ranked.Pluck("number").Are(4, 2, 1, 3)
		ranked.Pluck("agentName").Are("Bob", "Bob", "Ada", "Ada")
		c.inbox("pick")
		c.acme.List("issues").Pluck("identifier").Are("ACME-1")
		c.Get(a.path).Has(M{"status": "in_review", "costMicros": 4000, "allowance.spent.runs": 4})
		c.Post(a.path+"/attempts", M{"count": 2, "agentIds": []string{bob.ID}}).Refused(409, "conflict")
		c.Post(a.path+"/pick", M{"attempt": 3}).Refused(409, "conflict")
		c.Post(a.path+"/pick", M{"attempt": 5}).Want(400)
		c.Post(a.path+"/pick", M{"attempt": 2, "head": ranked.Text("0.headCommit")}).Refused(409, "conflict")

		head := ranked.Text("1.headCommit")
		c.Post(a.path+"/pick", M{"attempt": 2, "head": head}).OK().Has(M{
			"status": "done", "branch": "belay/ACME-1", "headCommit": head, "checkResult.status": "passed", "assigneeAgentId": bob.ID,
		})
		c.Post(a.path+"/pick", M{"attempt": 4}).Refused(409, "conflict")
		c.inbox("ready")
		a.wantBranches("belay/ACME-1")
		c.runs(a.issue).Pluck("id").Are(a.puppets[1].RunID)
		c.Get(a.path + "/changes").OK().At("commits").Pluck("own").Are(true)

		c.comment(a.issue, "One more line.", "resume")
		p := bob.Next()
		c.mentions(p.Prompt, "Attempt 2 (ACME-3) was picked", "Reach the top")
		p.Must("echo 4 >> top")
		p.Call("finish_task", M{"disposition": "done", "summary": "Add a line"}).OK()
		c.finish(p)
		c.Post(a.path+"/merge", M{"head": c.AwaitIssue(a.issue.ID()).Text("headCommit")}).OK()
		if got := a.repository.Git("show", "main:top"); got != "1\n2\n3\n4" {
			t.Errorf("main has %q", got)
		}
	})
}

func TestAPickThatCannotBePushedLosesNothingAndAnotherCanFollow(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(t *testing.T, c fixture) {
		a := c.attempt(3)
		a.handIn(1, "echo 1 > top")
		a.handIn(2, "echo 2 > ledge")
		a.repository.Git("config", "receive.hideRefs", "refs/heads/belay/ACME-1")
		c.Post(a.path+"/pick", M{"attempt": 1}).Refused(409, "conflict")
		c.Get(a.path).Has(M{"status": "in_progress", "headCommit": nil})
		a.repository.Git("config", "--unset", "receive.hideRefs")

		c.Post(a.path+"/pick", M{"attempt": 2}).OK().Has(M{"status": "in_review", "checkResult.status": "failed"})
		c.AwaitRun(a.puppets[2].RunID).Has(M{"status": "cancelled"})
		a.wantBranches("belay/ACME-1")
		c.inbox("review")
		if got := a.repository.Git("ls-tree", "--name-only", "belay/ACME-1"); got != "README.md\nledge" {
			t.Errorf("the branch has %q", got)
		}
	})
}

func TestMergingAnAttemptPicksIt(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(_ *testing.T, c fixture) {
		a := c.attempt(2)
		a.handIn(1, "echo 1 > top")
		a.handIn(2, "seq 2 > top")
		second := a.ended().At("1")
		c.Post("/api/issues/"+second.Text("run.issueId")+"/merge", M{"head": second.Text("headCommit")}).OK()
		c.Await("the pick", func() bool { return c.Get(a.path+"/attempts").Text("status") == "picked" })
		c.Get(a.path).Has(M{"status": "done", "merged.commit": second.Text("headCommit")})
		c.inbox()
		a.wantBranches("")
	})
}

func TestClosingAnIssueStopsItsAttemptsAndDeletingItDiscardsThem(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(_ *testing.T, c fixture) {
		a := c.attempt(2)
		a.handIn(1, "echo 1 > top")
		c.Patch(a.path, M{"status": "cancelled"}).OK()
		a.ended().Pluck("run.status").Are("succeeded", "cancelled")
		c.inbox()
		a.wantBranches("belay/ACME-2")
		c.Delete(a.path).OK()
		a.wantBranches("")
		c.Delete("/api/projects/" + a.issue.Text("projectId")).OK()
	})
}

func TestNoAttemptStartsUnlessAllCan(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		project := c.acme.Project("Crag", M{"repository": t.TempDir()}).ID()
		start := func(fields M, count int) servertest.Reply {
			return c.Post("/api/issues/"+c.acme.Issue("Climb", fields).ID()+"/attempts", M{"count": count, "agentIds": []string{c.ada.ID}})
		}
		start(nil, 2).Refused(409, "conflict")
		start(M{"projectId": project, "workMode": "ask"}, 2).Refused(409, "conflict")
		start(M{"projectId": project}, 11).Want(400)
		c.allow(M{"limitRuns": 2})
		c.mentions(start(M{"projectId": project}, 3).Text("error"), "no room for all")
		c.acme.List("runs").Are()
	})
}

func TestAPickTakesAPersonsCommitsAndLaterWorkOnTheAttemptIsKept(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(_ *testing.T, c fixture) {
		a := c.attempt(2)
		a.handIn(1, "echo 1 > ledge")
		a.handIn(2, "true")
		seen := a.ended().At("0")
		a.repository.Git("switch", "--quiet", "belay/ACME-2")
		mended := a.repository.Commit("top", "by hand")
		a.repository.Git("switch", "--quiet", "main")
		c.Post(a.path+"/pick", M{"attempt": 1, "head": seen.Text("headCommit")}).Refused(409, "conflict")
		c.Post(a.path+"/pick", M{"attempt": 1}).OK().Has(M{"headCommit": mended, "checkResult.status": "passed", "status": "done"})

		c.comment(c.Get("/api/issues/ACME-2").JSON, "Go on here.", "resume")
		p := c.ada.Next()
		p.Must("echo more > top")
		p.Call("finish_task", M{"disposition": "done", "summary": "Go on"}).OK()
		c.finish(p)
		c.AwaitIssue(seen.Text("run.issueId")).Has(M{"status": "done"})
		a.wantBranches("belay/ACME-1\nbelay/ACME-2")
	})
}

func TestDeletingAnIssueFreesTheEventsOfItsOwnRunsOnly(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(_ *testing.T, c fixture) {
		a := c.attempt(4)
		for number := range 4 {
			a.handIn(number+1, "echo done > top")
		}
		a.ended()
		c.comment(c.Get("/api/issues/ACME-5").JSON, "Take it further.", "reopen")
		further := c.ada.Next()
		further.Call("finish_task", M{"disposition": "done", "summary": "Further"}).OK()
		c.finish(further)
		c.Post(a.path+"/pick", M{"attempt": 1}).OK()
		_, other := c.ada.Start("Other", nil)
		c.finish(other)
		c.tamper("UPDATE runs SET event_count = 4500") // so that deleting them takes several transactions
		awaitFreed := func(p *servertest.Puppet) {
			c.Await("the events to go", func() bool { return c.Get("/api/runs/"+p.RunID).Int("eventCount") == 0 })
			c.Get("/api/runs/" + p.RunID + "/events").Are()
			c.Get("/api/runs/" + p.RunID + "/receipts").Pluck("tool").Are("finish_task")
		}

		// The picked attempt's run is the issue's by now.
		c.Delete("/api/issues/ACME-2").OK()
		c.Delete("/api/issues/ACME-3").OK()
		awaitFreed(a.puppets[1])
		c.Get("/api/runs/" + a.puppets[0].RunID + "/events").Has(M{"0.seq": 1})
		c.Get("/api/runs/" + a.puppets[2].RunID + "/events").Has(M{"0.seq": 1})

		c.Delete(a.path).OK()
		awaitFreed(a.puppets[0])
		awaitFreed(a.puppets[2])
		c.Get("/api/runs/" + a.puppets[3].RunID + "/events").Has(M{"0.seq": 1})
		c.Get("/api/runs/" + other.RunID + "/events").Has(M{"0.seq": 1})
		c.Post("/api/verify", M{}).OK().Has(M{"ok": true})
	})
}

func TestDeletingAnIssueFreesTheEventsOfAttemptsThatWereStillRunning(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(_ *testing.T, c fixture) {
		a := c.attempt(2)
		c.Delete(a.path).OK()
		for _, p := range a.puppets {
			c.Await("the events to go", func() bool { return strings.Contains(c.Get("/api/runs/"+p.RunID).String(), "eventsExpiredAt") })
			c.Get("/api/runs/" + p.RunID + "/events").Are()
		}
	})
}
