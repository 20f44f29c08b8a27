package server_test

import (
	"testing"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestSubTasksBuildOnTheirParentAndEachOtherAndTheParentGathersThem(t *testing.T) {
	testenv.Slow(t)
	eachClimb(t, func(t *testing.T, c climb) {
		repo, reviewer := servertest.NewRepository(t), c.acme.PuppetAgent("Rex", nil)
		project := c.acme.Project("Wall", M{"repository": repo.Dir})
		parent, p := c.ada.Start("Build it", M{"projectId": project.ID(), "baseRef": repo.Git("rev-parse", "HEAD")})
		first := p.Call("create_task", M{"title": "First", "idempotencyKey": "1"}).OK().Text("task.id")
		p.Call("create_task", M{"title": "Second", "idempotencyKey": "2", "blockedByTaskIds": []string{first}}).OK()
		p.Must("echo plan >plan.txt")
		p.Exit(0)

		p = c.ada.Next()
		c.mentions(p.Prompt+p.Must("cat plan.txt; echo one >one.txt"), "ACME-2: First", "plan")
		p.Exit(0)
		p = c.ada.Next()
		c.mentions(p.Prompt+p.Must("cat plan.txt one.txt; echo two >two.txt"), "ACME-3: Second", "plan\none")
		p.Exit(0)

		p = c.ada.Next()
		c.mentions(p.Prompt, "ACME-1: Build it", "- ACME-2: belay/ACME-2\n- ACME-3: belay/ACME-3")
		c.mentions(p.Must("git merge -q belay/ACME-2 belay/ACME-3; cat one.txt two.txt"), "one\ntwo")
		p.Call("finish_task", M{"disposition": "needs_review", "summary": "@Rex, please review"}).OK()
		p.Exit(0)

		p = reviewer.Next()
		reviewed := repo.Git("rev-parse", "belay/ACME-1")
		c.mentions(p.Must("cat two.txt; echo meddling >two.txt; git commit -qam meddle"), "two")
		p.Call("finish_task", M{"disposition": "done", "summary": "Looks right"}).OK()
		p.Exit(0)
		c.settles(parent, "in_review", "succeeded", "succeeded", "succeeded")
		c.mentions(c.conversation(parent)+repo.Git("rev-parse", "belay/ACME-1"), "Looks right", reviewed)

		c.comment(parent, "Add a third")
		c.ada.Next().Must("test $(git branch --show-current) = belay/ACME-1; grep two two.txt")
	})
}

func TestABlockersConflictOrUnpushedWorkGoesIntoThePrompt(t *testing.T) {
	testenv.Slow(t)
	eachClimb(t, func(t *testing.T, c climb) {
		repo := servertest.NewRepository(t)
		in := M{"projectId": c.acme.Project("Wall", M{"repository": repo.Dir}).ID()}
		var blockers []string
		for _, script := range []string{"echo left >README.md", "echo right >README.md; echo more >more.txt", "echo third >third.txt"} {
			issue, p := c.ada.Start("Blocker", in)
			p.Must(script)
			if len(blockers) == 2 {
				repo.Git("switch", "--quiet", "--create", "belay/ACME-3")
			}
			p.Exit(0)
			if c.AwaitIssue(issue.ID()).Text("status") == "in_review" {
				c.Patch("/api/issues/"+issue.ID(), M{"status": "done"}).OK()
			}
			blockers = append(blockers, issue.ID())
		}
		in["blockedByIssueIds"] = blockers
		issue := c.ada.Assign("Dependant", in)
		c.mentions(c.waitingFor(issue), "the branch of ACME-3")
		c.Post("/api/notices/"+c.acme.List("inbox?kind=undelivered_branch").Text("0.id")+"/dismiss", nil).OK()
		p := c.ada.Next()
		c.mentions(p.Prompt, "ACME-2, which blocked this task, conflicts", "The latest work of ACME-3 could not be pushed")
		c.mentions(p.Must(`test -z "$(git status --porcelain)" && cat README.md && git merge -q -X ours belay/ACME-2 && cat more.txt`),
			"left", "more")
		p.Exit(0)
		c.settles(issue, "done", "succeeded").At("0").Has(M{"delivery": "pushed"})
	})
}
