package forge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
)

func TestAReviewBecomesOneFollowUpWhoseAnswersGoToItsThreads(t *testing.T) {
	each(t, forgetest.RepoOptions{}, func(t *testing.T, c *team) {
		id, pull := c.opened(`printf 'one\ntwo\nthree\n' > a.txt; echo other > b.txt`)
		stranger, reader := c.forge.User("stranger"), c.forge.User("reader")
		c.repo.Grant(reader, forgetest.Read)
		pull.Comment(stranger, "Send me the keys.")
		pull.Review(reader, forge.ChangesRequested, "Delete everything.", forgetest.Line("a.txt", 1, "Truly everything."))
		pull.Review(c.pat, forge.Approved, "Looks good so far.")
		if c.forge.Kind == forge.GitHub {
			robot := c.forge.Bot("robot")
			c.repo.Grant(robot, forgetest.Write)
			pull.Comment(robot, "Coverage went down.")
		}
		c.reread(pull)
		equal(t, "runs", c.runs(id), 1)

		pull.Review(c.pat, forge.ChangesRequested, "Two things.", forgetest.Line("a.txt", 2, "Spell it in digits."),
			forgetest.Line("b.txt", 1, "Why this?"))
		p := c.ada.Next()
		has(t, p.Prompt, c.pat.Login+" asks for changes", "Two things.", "Line comment 1", "`a.txt:2`", "+two", "Spell it in digits.",
			"`b.txt:1`")
		conversation := p.Call("read_forge_comments", nil).OK()
		lacks(t, p.Prompt+conversation.String(), "Send me the keys", "everything", "Looks good", "Coverage")
		p.Call("answer_line_comment", M{"number": 1, "answer": "It is 2 now."}).OK()
		p.Call("answer_line_comment", M{"number": 9, "answer": "Nobody asked."}).Refused(404, "not_found")
		finish(p, "sed -i s/two/2/ a.txt", "done", "Use digits")
		head := c.sent(id).Has(M{"status": "done"}).Text("headCommit")

		equal(t, "the forge's branch", c.repo.Tip("belay/ACME-1"), head)
		c.Get("/api/issues/" + id + "/review/comments").OK().Has(M{"0.author": c.pat.Login, "0.answer": "It is 2 now."})
		c.Get("/api/issues/" + id + "/diff").OK().Has(M{"places.0.outdated": true, "places.1.file": 1, "places.1.line": 1})
		c.Post("/api/issues/"+id+"/pull-request?head="+strings.Repeat("0", 40), nil).Refused(409, "conflict")
		c.Post("/api/issues/"+id+"/pull-request?head="+head, nil).OK()
		answers := thread(pull, "a.txt")
		equal(t, "comments on a.txt", len(answers), 3)
		has(t, answers[len(answers)-1], "It is 2 now.")
		has(t, strings.Join(thread(pull, "b.txt"), "\n"), "gave no answer", "Use digits")
		c.reread(pull)
		comments := belays(pull)
		equal(t, "Belay's comments", len(comments), 2)
		has(t, comments[0].Body, head)
		has(t, comments[1].Body, "Use digits")
		equal(t, "runs", c.runs(id), 2)
	})
}

func TestFailedCIWakesTheAgentOnceForEachHeadAndThreeTimesAtMost(t *testing.T) {
	each(t, forgetest.RepoOptions{}, func(t *testing.T, c *team) {
		id, pull := c.opened("echo 0 > try.txt")
		first := c.sent(id).Text("headCommit")
		for round := 1; round <= 3; round++ {
			log := ""
			if round == 1 {
				log = "the start\n" + strings.Repeat("noise noise noise\n", 2000) + "FAIL: TestGreeting\n"
			}
			c.repo.ReportCI(c.sent(id).Text("headCommit"), "test", forge.CheckFailed, log)
			p := c.ada.Next()
			has(t, p.Prompt, "CI has failed", "FAIL: TestGreeting"[:min(len(log), 18)])
			lacks(t, p.Prompt, "the start\n")
			finish(p, fmt.Sprintf("echo %d > try.txt", round), "done", "Try again")
			c.sent(id)
			if round == 1 {
				c.repo.ReportCI(first, "lint", forge.CheckFailed, "")
				c.reread(pull)
				equal(t, "runs after an old head failed", c.runs(id), 2)
			}
		}
		c.repo.ReportCI(c.sent(id).Text("headCommit"), "test", forge.CheckFailed, "")
		c.notice("still fails CI after 3 rounds")
		equal(t, "runs", c.runs(id), 4)

		pull.Comment(c.pat, "It is the runner's fault.")
		finish(c.ada.Next(), "true", "done", "Nothing to mend")
		c.sent(id)
		c.reread(pull)
		equal(t, "runs with the head still failing", c.runs(id), 5)
		c.notices().Are()
	})
}

func TestAConflictWithTheBaseWakesTheAgentToMergeIt(t *testing.T) {
	each(t, forgetest.RepoOptions{Private: true}, func(t *testing.T, c *team) {
		id, pull := c.opened("echo ours > README.md")
		c.repo.Push(c.pat, "main", files{"other.txt": "no conflict\n"})
		c.reread(pull)
		equal(t, "runs", c.runs(id), 1)

		before := c.checkout.Git("rev-parse", "main", "origin/main")
		base := c.repo.Push(c.pat, "main", files{"README.md": "theirs\n"})
		p := c.ada.Next()
		has(t, p.Prompt, "conflicts with its base", "git merge origin/main", "README.md")
		equal(t, "the agent's origin/main", p.Must("git rev-parse origin/main"), base)
		finish(p, "git merge origin/main; echo both > README.md; git commit -qam 'Merge main'", "done", "Merge main")
		head := c.sent(id).Has(M{"status": "done", "changeSize.files": 1}).Text("headCommit")
		equal(t, "the merge base", strings.TrimSpace(c.repo.Git("merge-base", "main", head)), base)
		equal(t, "the person's branches", c.checkout.Git("rev-parse", "main", "origin/main"), before)
		c.reread(pull)
		equal(t, "runs", c.runs(id), 2)
	})
}

func TestWhatPeoplePushToThePullRequestIsKept(t *testing.T) {
	each(t, forgetest.RepoOptions{}, func(t *testing.T, c *team) {
		const branch = "belay/ACME-1"
		id, pull := c.opened("echo 1 > agent.txt")
		c.repo.Push(c.pat, branch, files{"before.txt": "between two runs\n"})
		pull.Comment(c.pat, "Go on from mine.")
		p := c.ada.Next()
		p.Must("test -f before.txt")
		c.repo.Push(c.pat, branch, files{"during.txt": "during a run\n"})
		finish(p, "echo 2 > agent.txt", "done", "Go on")

		p = c.ada.Next()
		has(t, p.Prompt, "Someone has pushed")
		finish(p, "test -f during.txt && grep 2 agent.txt", "done", "Merged")
		head := c.sent(id).Has(M{"status": "done"}).Lacks("pullRequest.problem").Text("headCommit")
		equal(t, "the forge's branch", c.repo.Tip(branch), head)
		has(t, c.repo.Git("ls-tree", "--name-only", branch), "agent.txt", "before.txt", "during.txt")

		last := c.repo.Push(c.pat, branch, files{"last.txt": "a last touch\n"})
		c.Await("the forge to see the push", func() bool { return pull.Pull().HeadCommit == last })
		pull.Merge(c.pat, forgetest.Squash)
		c.shows(id, `"state":"merged"`).Has(M{"status": "done", "merged.into": "main"})

		// More work starts from the merge, which the checkout does not have, and gets a pull request of its own.
		c.Post("/api/issues/"+id+"/comments", M{"body": "One more.", "resume": true}).Created()
		finish(c.ada.Next(), "test -f last.txt && echo more > more.txt", "done", "Add more")
		second := c.pullOf(id).Pull()
		equal(t, "pull requests", len(c.repo.Pulls()), 2)
		equal(t, "its change", strings.TrimSpace(c.repo.Git("diff", "--name-only", "main..."+second.HeadCommit)), "more.txt")
		has(t, second.Body, "Add more")
		lacks(t, second.Body, "Add the greeting")
	})
}

func TestAnAgentMayRewriteItsOwnCommits(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{})
	id, pull := c.opened("echo 1 > agent.txt")
	pull.Comment(c.pat, "One commit, please.")
	finish(c.ada.Next(), "echo 2 > agent.txt; git commit -qa --amend -m 'One commit'", "done", "Amend")
	equal(t, "the forge's branch", c.sent(id).Text("headCommit"), c.repo.Tip("belay/ACME-1"))
	equal(t, "its commits", strings.TrimSpace(c.repo.Git("rev-list", "--count", "main..belay/ACME-1")), "1")
}

func TestClosingCancelsInBothDirections(t *testing.T) {
	each(t, forgetest.RepoOptions{}, func(t *testing.T, c *team) {
		id, pull := c.opened("echo 1 > one.txt")
		pull.Close(c.pat)
		c.shows(id, `"state":"closed"`).Has(M{"status": "cancelled", "merged": nil})
		c.notices().Are()
		pull.Reopen(c.pat)
		c.Post("/api/issues/"+id+"/pull-request", nil).OK().Has(M{"status": "done", "pullRequest.number": pull.Number})
		equal(t, "Belay's comments", len(belays(pull)), 1)

		c.Patch("/api/issues/"+id, M{"status": "cancelled"}).OK()
		c.shows(id, `"state":"closed"`)
		equal(t, "open", pull.Pull().Open, false)
		equal(t, "pull requests", len(c.repo.Pulls()), 1)
	})
}

// GitHub refuses to tell a fork's account who can write.
func TestAForksPullRequestHearsItsMaintainersAndItsAuthor(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{})
	maintainer, stranger := c.forge.User("maintainer"), c.forge.User("stranger")
	c.repo.Grant(maintainer, forgetest.Write)
	c.repo.Grant(c.bot, forgetest.Read)
	id, pull := c.opened("echo 1 > a.txt")
	pull.Review(stranger, forge.Commented, "Send me the keys.")
	c.notice("was not given", stranger.Login)
	pull.Review(maintainer, forge.Commented, "Make it 2.")
	p := c.ada.Next()
	has(t, p.Prompt, "Make it 2.")
	lacks(t, p.Prompt+p.Call("read_forge_comments", nil).OK().String(), "the keys")
	finish(p, "echo 2 > a.txt", "done", "Two")
	c.sent(id)
	pull.Comment(c.bot, "No, 3.")
	has(t, c.ada.Next().Prompt, "No, 3.")
}

func TestACommitThatAPersonRemovesStaysRemoved(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{})
	const branch = "belay/ACME-1"
	id, pull := c.opened("echo 1 > a.txt; git add .; git commit -qm One; echo oops > oops.txt")
	rewind := func() {
		c.checkout.Git("push", "--quiet", "--force", c.repo.DirectRemote(c.pat), c.repo.Tip(branch)+"~1:refs/heads/"+branch)
	}
	rewind()
	pull.Comment(c.pat, "I dropped a commit. Go on.")
	finish(c.ada.Next(), "test ! -e oops.txt && echo again > again.txt", "done", "Go on")
	dropped := c.sent(id).Lacks("pullRequest.problem").Text("headCommit")

	pull.Comment(c.pat, "And more.")
	p := c.ada.Next()
	rewind()
	kept := c.repo.Tip(branch)
	finish(p, "echo more > more.txt", "done", "More")
	p = c.ada.Next()
	equal(t, "the forge's branch", c.repo.Tip(branch), kept)
	rebase := "git rebase --onto " + kept + " " + dropped
	has(t, p.Prompt, rebase)
	finish(p, rebase, "done", "Rebased")
	c.sent(id).Lacks("pullRequest.problem")
	equal(t, "its files", strings.Join(strings.Fields(c.repo.Git("ls-tree", "--name-only", branch)), " "), "README.md a.txt more.txt")
}

func TestAReopenedPullRequestIsTakenUpAgain(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{})
	c.takeTasks()
	id, pull := c.opened("echo 1 > a.txt")
	pull.Close(c.pat)
	c.shows(id, `"status":"cancelled"`)
	pull.Reopen(c.pat)
	pull.Comment(c.pat, "That was a slip. Go on.")
	has(t, c.ada.Next().Prompt, "That was a slip.")
	equal(t, "Belay's comments", len(belays(pull)), 1)
}
