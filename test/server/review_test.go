package server_test

import (
	"bytes"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

// finishWork ends a run as done, after a script.
func (s site) finishWork(p *servertest.Puppet, script, issueID string) servertest.JSON {
	s.t.Helper()
	p.Must(script)
	p.Call("finish_task", M{"disposition": "done", "summary": "It holds."}).OK()
	p.Exit(0)
	s.AwaitRun(p.RunID)
	return s.AwaitIssue(issueID)
}

func TestFinishedWorkIsInTheInboxUntilItIsMergedOrDiscarded(t *testing.T) {
	eachSite(t, func(t *testing.T, s site) {
		r := newReceiver(t)
		all := s.Post(s.acme.Path+"/webhooks", M{"url": r.URL}).Created()
		asking := s.Post(s.acme.Path+"/webhooks", M{"url": r.URL, "kinds": []string{"ready"}}).Created()
		s.work(nil, "true").Has(M{"status": "done"})
		s.inbox()

		_, p := s.ada.Start("Tie", M{"projectId": s.project, "check": "sh test.sh"})
		head := s.finishWork(p, "echo true >test.sh", "ACME-2").Text("headCommit")
		ready := s.inbox("ready").At("0").Has(M{
			"detail": "It holds.", "command": "belay issue merge ACME-2", "work.change": "1 file +1 -0", "work.check": "passed",
		})
		s.mentions(ready.Text("work.unusual.0"), "test.sh")
		s.Post("/api/notices/"+ready.ID()+"/dismiss", nil).Refused(409, "conflict")
		s.acme.List("inbox?work=except").Are()
		s.Get("/api/webhooks/" + all.ID() + "/deliveries").Are()
		s.Get("/api/webhooks/" + asking.ID() + "/deliveries").Pluck("kind").Are("ready")

		s.Post("/api/issues/ACME-2/review", M{"body": "More."}).OK()
		p = s.ada.Next()
		s.inbox()
		newer := s.finishWork(p, "touch more", "ACME-2").Text("headCommit")
		s.acme.List("inbox?work=only").Pluck("work.headCommit").Are(newer)
		s.Post("/api/issues/ACME-2/discard", M{"head": head}).Refused(409, "conflict")
		s.Post("/api/issues/ACME-2/discard", M{"head": newer}).OK().Has(M{"status": "cancelled"})
		s.inbox()
		s.Post("/api/gc", M{}).OK()
		s.wantGit(newer, "rev-parse", "belay/ACME-2")

		s.Patch("/api/issues/ACME-2", M{"status": "done"}).OK()
		s.inbox("ready")
		s.repo.Git("merge", "--quiet", "belay/ACME-2")
		s.Get("/api/issues/ACME-2/diff").OK().Has(M{"merged.into": "main", "fileCount": 2})
		s.inbox()
		s.Post("/api/issues/ACME-2/discard", M{"head": newer}).Refused(409, "conflict")
	})
}

func TestASubIssueIsReadyOnlyIfItsParentDoesNotTakeItsWork(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		_, p := s.ada.Start("Whole", M{"projectId": s.project})
		_, part := s.acme.PuppetAgent("Bo", nil).Start("Part", M{"parentId": "ACME-1"})
		p.Call("block_task", M{"reason": "Waiting for the part."}).OK()
		p.Exit(0)
		s.AwaitIssue("ACME-1")
		s.finishWork(part, "touch part", "ACME-2").Has(M{"status": "done"})
		p = s.ada.Next()
		s.inbox()
		head := s.finishWork(p, "touch whole", "ACME-1").Text("headCommit")
		s.inbox("ready").Has(M{"0.work.identifier": "ACME-1"})
		s.mentions(s.Get("/api/issues/ACME-1/diff").OK().Text("problems.0"), "lacks", "ACME-2")
		s.Post("/api/issues/ACME-1/discard", M{"head": head}).OK()
		s.inbox("ready").Has(M{"0.work.identifier": "ACME-2"})
	})
}

func TestOnlyWorkThatAMergedParentLeftOutIsReady(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		_, p := s.ada.Start("Whole", M{"projectId": s.project})
		_, taken := s.acme.PuppetAgent("Bo", nil).Start("Taken", M{"parentId": "ACME-1"})
		_, left := s.acme.PuppetAgent("Cy", nil).Start("Left", M{"parentId": "ACME-1"})
		p.Call("block_task", M{"reason": "Waiting for the parts."}).OK()
		p.Exit(0)
		s.AwaitIssue("ACME-1")
		s.finishWork(taken, "touch taken", "ACME-2")
		s.finishWork(left, "touch left", "ACME-3")
		whole := s.finishWork(s.ada.Next(), "git merge -q origin/belay/ACME-2 && echo changed >taken", "ACME-1")
		s.merge(whole, M{"method": "squash"}).OK()
		s.inbox("ready").Has(M{"0.work.identifier": "ACME-3"})
	})
}

func TestFinishedWorkStaysInTheInboxWhateverItsOpenStatus(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		issue := s.work(nil, "rm README.md; ln -s .gitignore README.md").Has(M{"changeSize.files": 1})
		s.acme.List("dependents?id=" + issue.ID()).Pluck("name").Are("belay/ACME-1")
		for _, step := range [][2]string{{"in_review", "review"}, {"blocked", "ready"}, {"backlog", "ready"}, {"done", "ready"}} {
			s.Patch("/api/issues/ACME-1", M{"status": step[0]}).OK()
			s.inbox(step[1]).Has(M{"0.work.identifier": "ACME-1"})
		}
		s.Patch("/api/issues/ACME-1", M{"status": "todo"}).OK()
		p := s.ada.Next()
		s.inbox()
		s.Post("/api/runs/"+p.RunID+"/cancel", nil).OK()
		s.AwaitRun(p.RunID)
		s.inbox("ready")
		s.merge(issue, nil).OK()
		s.inbox()
		s.acme.List("dependents?id=" + issue.ID()).Are()

		_, p = s.ada.Start("Look", M{"projectId": s.project})
		p.Must("touch new")
		p.Call("finish_task", M{"disposition": "needs_review", "summary": "Look."}).OK()
		p.Exit(0)
		s.AwaitIssue("ACME-2")
		s.Patch("/api/issues/ACME-2", M{"status": "blocked"}).OK()
		s.inbox("ready")
		s.Patch("/api/issues/ACME-2", M{"status": "cancelled"}).OK()
		s.inbox()
	})
}

func TestTheInboxNamesAConflictAndAFailingMergedTreeUntilTheTargetIsMended(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		issue := s.work(M{"check": "! test -s breaks"}, "echo mine >README.md")
		awaitUsual := func() {
			s.Await("the runner to see the target", func() bool { return len(s.inbox("ready").At("0.work.unusual").Items()) == 0 })
		}
		s.repo.Commit("README.md", "theirs\n")
		s.merge(issue, nil).Refused(409, "conflict").Has(M{"details.conflicts": []string{"README.md"}})
		s.inbox("ready").At("0.work.unusual").Are("It conflicts with main in README.md.")
		s.repo.Git("revert", "--no-edit", "HEAD")
		awaitUsual()

		s.repo.Commit("breaks", "yes")
		s.merge(issue, nil).Refused(409, "conflict")
		s.Get("/api/issues/ACME-1/diff").OK()
		s.Get("/api/issues/ACME-1/review").Has(M{"mergeAttempt.checkFailed": true})
		s.inbox("ready").At("0.work.unusual").Are("The check fails once it is merged with main.")
		s.repo.Commit("breaks", "")
		awaitUsual()
		s.Get("/api/issues/ACME-1/review").Lacks("mergeAttempt")
	}, sweepingOften)
}

func TestAPromptCountsLinesInACommitAndNotInTheMergedTree(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		const issue, lines = "/api/issues/ACME-1", "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
		s.repo.Commit("b", "base\n")
		base := s.repo.Commit("a", lines)[:12]
		head := s.work(nil, "sed -i s/8/eight/ a; echo mine >b").Text("headCommit")[:12]
		s.repo.Commit("b", "theirs\n")
		target := s.repo.Commit("a", "x\ny\n"+lines)[:12]
		diff := s.Get(issue + "/diff").OK()
		for _, at := range []M{
			{"path": "a", "line": 10},
			{"path": "a", "line": 10, "old": true},
			{"path": "a", "line": 2},
			{"path": "b", "startLine": 1, "line": 5},
			{"path": "b", "line": 3},
		} {
			at["diff"], at["body"] = diff.ID(), "Why?"
			s.Post(issue+"/review/drafts", at).Created()
		}
		s.Post(issue+"/review", M{}).OK()
		s.mentions(s.ada.Next().Prompt, "`a:8` at "+head+":", "`a:8` at "+base+", as it was before the reviewed commit "+head,
			"`a:2` at "+target+" of the target", "`b:1` at "+head+", quoted from its merge", "`b` at "+head, "<<<<<<< main")
	})
}

func TestACommentFollowsARenameAndIsOutdatedInEveryViewOrInNone(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		const issue = "/api/issues/ACME-1"
		s.repo.Commit("a", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")
		first := s.work(nil, "sed -i '2d; 5d' a; seq 20 >added; seq 30 40 >quiet").Text("headCommit")
		draft := func(diff servertest.Reply, path string, line int, old bool) {
			s.Post(issue+"/review/drafts", M{"diff": diff.ID(), "path": path, "line": line, "old": old, "body": "Why?"}).Created()
		}
		diff := s.Get(issue + "/diff").OK()
		draft(diff, "a", 2, true)
		draft(diff, "a", 5, true)
		draft(diff, "added", 3, false)
		draft(diff, "quiet", 3, false)
		s.Post(issue+"/review", M{}).OK()
		s.finishWork(s.ada.Next(), "sed -i 's/4/4\\n5/; /9/d' a; git mv added moved; sed -i 1d moved", "ACME-1")

		draft(s.Get(issue+"/diff?sinceReview=true").OK(), "a", 7, true)
		for _, view := range []string{"", "?sinceReview=true"} {
			diff := s.Get(issue + "/diff" + view).OK().Has(M{"files.1.path": "moved", "places.2.file": 1, "places.2.line": 2})
			diff.At("places").Pluck("outdated").Are(false, true, false, false, false)
			s.Get(issue + "/diff/lines?start=1&diff=" + diff.ID()).OK().Has(M{"0.places.0.line": 2})
		}
		s.Get(issue + "/diff").Has(M{"places.0.line": 2, "places.4.line": 9})
		s.Post(issue+"/review", M{}).OK()
		s.mentions(s.ada.Next().Prompt, "`a:7` at "+first[:12])
	})
}

func TestAReviewIsOneFollowUpWhoseCommentsFollowTheirLines(t *testing.T) {
	eachSite(t, func(_ *testing.T, s site) {
		s.repo.Commit(".gitattributes", "made.txt linguist-generated\n")
		kim, issue := newPerson(s.Server, s.acme, "member"), "/api/issues/ACME-1"
		s.work(nil, `seq -f 'line %g' 30 >a.txt; echo b >b.txt; touch flake.lock made.txt; echo 'b.txt linguist-generated' >>.gitattributes`)
		diff := kim.Get(issue + "/diff").OK()
		diff.At("files").Pluck("path").Are(".gitattributes", "a.txt", "b.txt", "flake.lock", "made.txt")
		diff.Has(M{"files.3.generated": true, "files.4.generated": true}).Lacks("files.2.generated")
		forged := strings.Repeat("0", 40) + diff.ID()[40:]
		kim.Get(issue+"/diff/lines?diff="+url.QueryEscape(forged)).Refused(400, "invalid")

		draft := func(path string, first, last int, body string) servertest.Reply {
			return kim.Post(issue+"/review/drafts", M{"diff": diff.ID(), "path": path, "startLine": first, "line": last, "body": body})
		}
		draft("a.txt", 31, 31, "Past the end.").Refused(409, "conflict")
		draft("README.md", 1, 1, "Not changed.").Refused(409, "conflict")
		draft("a.txt", 5, 4, "Backwards.").Refused(400, "invalid")
		draft("a.txt", 10, 11, "Why these?").Created().Has(M{"quote": "line 10\nline 11"})
		second := issue + "/review/drafts/" + draft("a.txt", 20, 20, "Wrong").Created().ID()
		kim.Delete(issue + "/review/drafts/" + draft("b.txt", 0, 0, "Never mind.").Created().ID()).OK()
		kim.Patch(second, M{"body": "Spell it out."}).OK()
		s.Delete(second).Refused(404, "not_found")
		s.Get(issue + "/review/comments").Are()
		for _, file := range diff.At("files").Items()[1:3] {
			kim.Post(issue+"/diff/viewed", M{"path": file.Text("path"), "version": file.Text("version")}).OK()
		}
		s.Get(issue + "/diff").Lacks("files.1.viewed")

		kim.Post(issue+"/review", M{"head": diff.Text("headCommit"), "body": "Nearly."}).OK()
		p := s.ada.Next()
		s.mentions(p.Prompt, "Nearly.", "`a.txt:10-11`", "line 10\nline 11", "Why these?", "`a.txt:20`", "Spell it out.")
		kim.Get(issue + "/diff").OK().Has(M{"id": diff.ID(), "places.1.line": 20})
		p.Call("answer_line_comment", M{"number": 2, "answer": "Done."}).OK()
		s.repo.Commit("other.txt", "The target moves on.\n")
		s.settles(s.finishWork(p, `sed -i '1,2d; s/line 20/line twenty/' a.txt`, "ACME-1"), "done", "succeeded", "succeeded")

		s.Get(issue + "/review/comments").Has(M{"1.author": "member", "1.answer": "Done.", "1.draft": false})
		kim.Get(issue + "/diff").Lacks("files.1.viewed").Has(M{
			"files.2.viewed": true, "places.0.startLine": 8, "places.0.line": 9, "places.0.outdated": false, "places.1.outdated": true,
		})
		since := kim.Get(issue + "/diff?sinceReview=true").Has(M{"since": diff.Text("headCommit"), "fileCount": 1})
		kim.Get(issue + "/diff/lines?diff=" + since.ID()).OK().Has(M{"0.path": "a.txt", "0.linesAdded": 1, "0.linesRemoved": 3})
		kim.Post(issue+"/review", M{}).Refused(400, "invalid")
	})
}

func TestWorkFromBeforeTheUpgradeEntersTheInboxAndNoWebhook(t *testing.T) {
	eachSite(t, func(t *testing.T, s site) {
		s.repo.Git("config", "core.bare", "true")
		s.Patch("/api/projects/"+s.project, M{"repository": "file://" + s.repo.Dir + "/.git"}).OK()
		_, p := s.ada.Start("Tie", M{"projectId": s.project})
		s.finishWork(p, "echo knot >a", "ACME-1")
		raised := s.inbox("ready").At("0")
		hook := s.Post(s.acme.Path+"/webhooks", M{"url": newReceiver(t).URL, "kinds": []string{"ready"}}).Created()

		migration, err := os.ReadFile("../../internal/store/migrations/0026_reviews.sql")
		if err != nil {
			t.Fatal(err)
		}
		s.Tamper("DELETE FROM notices")
		s.Tamper(string(migration[bytes.Index(migration, []byte("INSERT INTO notices")):bytes.LastIndexByte(migration, ';')]))
		s.inbox("ready").At("0").Has(M{"title": raised.Text("title"), "detail": "It holds.", "command": raised.Text("command")})

		// The oldest issues have no tip on record until a runner has looked at their branch.
		s.Tamper("DELETE FROM notices")
		s.Tamper("UPDATE issues SET head_commit = NULL")
		diff := s.Get("/api/issues/ACME-1/diff").OK()
		s.Get("/api/issues/ACME-1/diff/lines?diff=" + diff.ID()).OK().Has(M{"0.lines.0.text": "knot"})
		s.inbox("ready")
		s.Get("/api/webhooks/" + hook.ID() + "/deliveries").Are()
	})
}
