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
