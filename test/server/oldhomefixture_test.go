package server_test

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv/servertest"
)

// The functions here fill a home for -dump-home, through the API and real runs. Each returns the paths whose answers show its work.

func forDumping(config *server.Config) {
	withPhoneCallbacks(config)
	config.ForgePoll = 250 * time.Millisecond
}

// removeStandIns removes the rows that createOneOfEach wrote behind the server's back.
func (c fixture) removeStandIns() {
	for _, table := range []string{"draft_comments", "evaluations", "attempt_sets"} {
		c.Tamper("DELETE FROM " + table)
	}
}

func issuePaths(issue servertest.JSON, below ...string) []string {
	paths := []string{"/api/issues/" + issue.ID()}
	for _, name := range below {
		paths = append(paths, paths[0]+"/"+name)
	}
	return paths
}

// addReviews leaves one issue reviewed and then refused for a conflict, one merged with the work of its sub-issue, and one whose
// merged tree fails its check.
func (c fixture) addReviews() []string {
	s := site{fixture: c, repo: servertest.NewRepository(c.t)}
	s.project = c.acme.Project("Site", M{
		"repository": s.repo.Dir, "hosts": []string{"ropes.invalid"}, "shareRegistryTokens": true, "testPaths": []string{"checks/"},
	}).ID()
	reviewed := s.work(M{"check": "test -f a.txt", "setup": "true"}, "seq 5 >a.txt; echo mine >README.md")
	path := "/api/issues/" + reviewed.ID()
	draft := func(body string) servertest.JSON {
		diff := c.Get(path + "/diff").OK()
		c.Post(path+"/review/drafts", M{"diff": diff.ID(), "path": "a.txt", "startLine": 2, "line": 3, "body": body}).Created()
		return diff.JSON
	}
	diff := draft("Why these?")
	c.Post(path+"/diff/viewed", M{"path": diff.Text("files.0.path"), "version": diff.Text("files.0.version")}).OK()
	c.Post(path+"/review", M{"head": diff.Text("headCommit"), "body": "Nearly."}).OK()
	p := c.ada.Next()
	p.Call("answer_line_comment", M{"number": 1, "answer": "They are the anchors."}).OK()
	s.finishWork(p, "echo 6 >>a.txt", reviewed.ID())
	draft("Not sent yet.")
	s.repo.Commit("README.md", "theirs\n")
	s.merge(reviewed, nil).Refused(409, "conflict")

	whole, p := c.ada.Start("Whole", M{"projectId": s.project})
	sub, part := c.acme.PuppetAgent("Bo", nil).Start("Part", M{"parentId": whole.ID()})
	p.Call("block_task", M{"reason": "Waiting for the part."}).OK()
	c.finish(p)
	c.AwaitIssue(whole.ID())
	sub = s.finishWork(part, "touch part", sub.ID())
	whole = s.finishWork(c.ada.Next(), "git merge -q "+sub.Text("branch")+"; touch whole", whole.ID())
	s.merge(whole, M{"method": "squash"}).OK()

	failing := s.work(M{"check": "! test -f breaks"}, "touch fine")
	s.repo.Commit("breaks", "yes\n")
	s.merge(failing, nil).Refused(409, "conflict")
	return slices.Concat(issuePaths(failing, "review"), issuePaths(reviewed, "review", "review/comments"), issuePaths(whole),
		issuePaths(sub), []string{"/api/projects/" + s.project})
}

func (c fixture) addAttempts() []string {
	a := attempted{fixture: c, repository: servertest.NewRepository(c.t)}
	a.issue = c.acme.Issue("Climb", M{"projectId": c.acme.Project("Wall", M{"repository": a.repository.Dir, "check": "test -f top"}).ID()})
	a.path = "/api/issues/" + a.issue.ID()
	c.Post(a.path+"/attempts", M{"count": 2, "agentIds": []string{c.ada.ID}}).Created()
	a.puppets = []*servertest.Puppet{c.ada.Next(), c.ada.Next()}
	a.handIn(1, "echo 1 >top")
	a.handIn(2, "seq 2 >top")
	a.ended()
	c.Post(a.path+"/pick", M{"attempt": 1}).OK()
	c.AwaitIssue(a.issue.ID())
	return issuePaths(a.issue, "attempts")
}

func (c fixture) addEvaluation(things entityIDs) {
	h := history{fixture: c, Repository: servertest.NewRepository(c.t)}
	h.commit("Check", M{"check.sh": `for t in tests/*; do sh "$t" || exit 1; done`, "tests/readme": "test -f README.md"})
	h.projectID = c.acme.Project("History", M{"repository": h.Dir, "check": "sh check.sh"}).ID()
	issue, p := c.ada.Start("Add the top", M{"projectId": h.projectID})
	head := site{fixture: c}.finishWork(p, "touch top; echo 'test -f top' >tests/top", issue.ID()).Text("headCommit")
	c.Post("/api/issues/"+issue.ID()+"/merge", M{"head": head}).OK()
	path := h.evaluate(M{"model": "kept"})
	h.reaches(path, "ready")
	c.Post(path+"/start", nil).OK()
	baseline, candidate := h.pair(path)
	candidate.Must("touch top")
	c.finish(baseline)
	c.finish(candidate)
	h.reaches(path, "finished")
	things["evaluations"] = strings.TrimPrefix(path, "/api/evaluations/")
}

// addPullRequest turns a labelled issue into a pull request, which is reviewed and merged. It leaves the forge nothing to poll.
func (c fixture) addPullRequest(things entityIDs) []string {
	f := forgetest.GitHub(c.t)
	pat, bot := f.User("pat"), f.User("bot")
	repo := f.Repo(pat, forgetest.RepoOptions{})
	repo.Grant(bot, forgetest.Write)
	c.acme.Project("App", M{"repository": repo.Remote(), "pullRequests": true})
	things["forges"] = c.Post(c.acme.Path+"/forges", M{
		"name": "work", "kind": f.Kind, "url": f.URL, "credential": M{"token": bot.Token}, "agentId": c.ada.ID,
	}).Created().ID()
	forgetest.NextSecond()
	repo.OpenIssue(pat, "The greeting is missing", "It should say hello.").Label(pat, "belay")
	p := c.ada.Next()
	s := site{fixture: c}
	issue := s.finishWork(p, "echo hallo >greeting", c.Get("/api/runs/"+p.RunID).Text("issueId"))
	path := "/api/issues/" + issue.ID()
	pull := repo.Issue(int64(c.Get(path + "/pull-request").OK().Int("pullRequest.number")))
	pull.Review(pat, forge.ChangesRequested, "One thing.", forgetest.Line("greeting", 1, "Spell it with an e."))
	p = c.ada.Next()
	p.Call("answer_line_comment", M{"number": 1, "answer": "It has one now."}).OK()
	s.finishWork(p, "echo hello >greeting", issue.ID())
	c.Get(path + "/pull-request").OK()
	pull.Merge(pat, forgetest.Squash)
	c.Await("the merge", func() bool { return strings.Contains(c.Get(path).String(), `"merged":`) })
	c.Get(path + "/pull-request").OK()
	c.Patch("/api/forges/"+things["forges"], M{"agentId": nil}).OK()
	return issuePaths(issue, "review/comments", "comments")
}

// addPlainWork leaves an issue with stored files, a standing approval and an answer given by phone.
func (c fixture) addPlainWork() []string {
	c.allow(M{"limitCostMicros": 900_000_000})
	shop, _ := c.connect("shop", c.service(), nil)
	twilio, pat := c.twilio(nil), newPerson(c.Server, c.acme, "owner")
	twilio.optIn(pat.Caller)
	issue := pat.Post(c.acme.Path+"/issues", M{"title": "Pack", "assigneeAgentId": c.ada.ID}).Created().JSON
	p := c.ada.Next()
	p.Must("mkdir gear; echo rope >gear/list.md; echo true >pack.sh; chmod +x pack.sh")
	approval := asksApproval(p, "shop__burn", nil)
	c.Post(approval+"/approve?scope=always", nil).OK()
	p.Call("shop__burn", nil).OK()
	p.Call("request_human_input", whichRope()).OK()
	p.Call(callMyPhone, nil).OK()
	c.finish(p)
	c.AwaitIssue(issue.ID())
	twilio.dialled(1).press("1").press("1")
	for _, connection := range []string{shop, twilio.path} {
		c.Patch(connection, M{"status": "archived"}).OK()
	}
	return append(issuePaths(issue, "interactions"), c.acme.Path+"/issues/"+issue.ID()+"/attachments", approval, twilio.path,
		"/api/allowances/"+issue.Text("allowance.id"))
}

// emptyTables lists the tables of a backup that have no row.
func emptyTables(backup []byte) (empty []string) {
	for line := range strings.Lines(string(backup)) {
		if name, starts := strings.CutPrefix(line, `{"table":{"name":"`); starts {
			empty = append(empty, name[:strings.Index(name, `"`)])
		} else if line[0] == '[' {
			empty[len(empty)-1] = ""
		}
	}
	return slices.DeleteFunc(empty, func(name string) bool { return name == "" })
}
