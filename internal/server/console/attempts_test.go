package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay/belay/internal/testenv"
)

const (
	attemptsPage = "/c/ACME/issues/ACME-1/attempts"
	fiveTries    = `sed -i 's/attempt < 3/attempt < 5/' fetch/retry.go`
	noBreakage   = "test ! -e broken"
)

// startAttempts makes ACME-1, whose attempts are ACME-2 and so on.
func (w workshop) startAttempts(title string, count int) {
	w.acme.Issue(title, M{"projectId": w.project})
	w.Post("/api/issues/ACME-1/attempts", M{"count": count, "agentIds": []string{w.dev.ID}}).Created()
}

// finishAttempt has the next attempt that starts run a script, and returns its number and its own issue.
func (w workshop) finishAttempt(script, summary string) (number int, identifier string) {
	p := w.dev.Next()
	p.Must(script)
	p.Call("finish_task", M{"disposition": "done", "summary": summary})
	p.Exit(0)
	identifier = w.AwaitRun(p.RunID).Text("issueIdentifier")
	return w.AwaitIssue(identifier).Int("issueNumber") - 1, identifier
}

func (w workshop) awaitPickNotice() {
	w.Await("the notice to pick", func() bool { return len(w.acme.List("inbox?kind=pick").Items()) > 0 })
}

// inert fails if a page has the planted markup as an element, or does not have it as text.
func (v visitor) inert(path string) {
	v.t.Helper()
	body := v.wants(200, "GET", path, "").body
	if strings.Contains(body, "<img class=planted") || strings.Contains(body, `href="javascript`) {
		v.t.Errorf("%s holds the markup: %s", path, body)
	}
	v.reads(path, "<img class=planted")
}

func TestAttemptsAreShownSideBySideAndNothingMisleadsBeforeAPick(t *testing.T) {
	w := newWorkshop(t, noBreakage)
	w.startAttempts("Retry for longer", 3)
	v := visitorFor(t, w.Caller)
	v.reads(attemptsPage, "0 of 3 attempts have ended", "Watch its run")
	large, _ := w.finishAttempt(backOff, "Backs off.")
	small, own := w.finishAttempt(fiveTries, "Tries five times.")
	idle, _ := w.finishAttempt("true", "Nothing to do.")
	w.awaitPickNotice()

	v.reads(attemptsPage, "3 attempts wait for a pick", "Backs off.", "fetch/retry.go changed by 2 of 3", "Not changed", "No change",
		fmt.Sprintf("Attempt %d dev Pick Attempt %d dev Pick Attempt %d dev State", small, large, idle))
	body := v.wants(200, "GET", attemptsPage, "").body
	for _, part := range []string{`<span class="k">`, "<mark>", `name="head" value="` + w.Get("/api/issues/"+own).Text("headCommit")} {
		if !strings.Contains(body, part) {
			t.Errorf("the page lacks %s", part)
		}
	}
	v.reads(attemptsPage+"?file=flake.lock", "flake.lock changed by 1 of 3", "Show all the files")
	v.lacks(attemptsPage+"?file=flake.lock", "retry.go")
	v.reads("/c/ACME/", "ACME-1 has attempts to pick from", "Compare the attempts")
	v.reads("/c/ACME/issues/ACME-1", "Compare the attempts", "No attempt reads this")
	v.reads("/c/ACME/issues/ACME-1/changes", "Compare the attempts")
	v.lacks("/c/ACME/issues/ACME-1/changes", "No changes yet", "Transcript", "Discard ACME")
	for _, page := range []string{"issues/" + own, "issues/" + own + "/changes", "runs/" + own} {
		v.reads("/c/ACME/"+page, fmt.Sprintf("This is attempt %d at ACME-1", small), "All the attempts")
	}
	viewer := visitorFor(t, person(w.Server, w.acme, "viewer"))
	for _, page := range []string{attemptsPage, "/c/ACME/issues/" + own + "/changes"} {
		if strings.Contains(viewer.wants(200, "GET", page, "").body, "/send/") {
			t.Errorf("%s offers a viewer a form", page)
		}
	}
	v.wants(404, "GET", "/c/ACME/issues/"+own+"/attempts", "")

	w.Post("/api/issues/ACME-1/pick", M{"attempt": small}).OK()
	v.reads(attemptsPage, fmt.Sprintf("Attempt %d was picked", small), "Changes of ACME-1", "fetch/retry.go changed by 2 of 3")
	v.lacks(attemptsPage, "dev Pick ", "Its changes", "out of date")
	v.reads("/c/ACME/issues/ACME-1", "Attempts")
	v.lacks("/c/ACME/issues/ACME-1", "Compare the attempts")
	v.reads("/c/ACME/issues/"+own+"/changes", "It was picked")
	v.lacks("/c/ACME/issues/"+own+"/changes", "Review it again", "Squash anyway", "Ask for changes")
	v.reads("/c/ACME/audit", "started several attempts at the issue ACME-1", "picked an attempt at the issue ACME-1 Retry for longer ("+own)
}

func TestAColumnSaysWhenItsDiffIsNotAllOfTheAttempt(t *testing.T) {
	testenv.Slow(t)
	w := newWorkshop(t, "")
	w.startAttempts("Retry for longer", 2)
	_, moved := w.finishAttempt(fiveTries, "Done.")
	_, large := w.finishAttempt("seq 200000 >numbers.txt", "Done.")
	w.awaitPickNotice()
	w.Post("/api/issues/"+moved+"/comments", M{"body": "More", "resume": true, "reopen": true}).Created()
	w.finishAttempt("echo more >more.txt", "Done.")
	v := visitorFor(t, w.Caller)
	v.reads(attemptsPage, "the diff below is out of date", "Review and pick", "only the start of its large diff", "Not in the stored diff",
		"numbers.txt Too much for this page")
	if picks := strings.Count(v.wants(200, "GET", attemptsPage, "").body, "/pick"); picks != 1 {
		t.Errorf("%d attempts can be picked here", picks)
	}
	w.Tamper("DELETE FROM run_patches")
	w.Tamper("UPDATE runs SET events_expired_at = 1")
	v.reads(attemptsPage, "Its diff is no longer kept", large)
	v.lacks(attemptsPage, "dev Pick ")
}

func TestMarkupInAttemptsStaysInert(t *testing.T) {
	w := newWorkshop(t, "")
	w.startAttempts(planted, 2)
	for range 2 {
		w.finishAttempt("cat >'<img class=planted>.html' <<'END'\n"+planted+"\u202e\nEND", planted)
	}
	w.awaitPickNotice()
	w.Tamper("UPDATE runs SET reason = $1", "a reason: "+planted)
	v := visitorFor(t, w.Caller)
	for _, page := range []string{attemptsPage, "/c/ACME/", "/c/ACME/issues/ACME-1/changes", "/c/ACME/issues/ACME-2"} {
		v.inert(page)
	}
	v.reads(attemptsPage, "A reason: "+planted, "The same as attempt", `\u202e`)
}

func TestAnAttemptIsPickedFromTheInbox(t *testing.T) {
	for _, width := range []int64{1280, 390} {
		t.Run(fmt.Sprint(width), func(t *testing.T) {
			w := newWorkshop(t, noBreakage)
			b := signedIn(t, w.Server, w.Caller)
			w.startAttempts("Retry failed downloads for longer", 3)
			b.open(attemptsPage)
			b.sees("0 of 3 attempts have ended")
			large, _ := w.finishAttempt(backOff, "Tries **five** times, backs off, and retries a `5xx` answer too.")
			b.sees("1 of 3 attempts have ended", "fetch/README.md")
			w.finishAttempt(fiveTries, "Tries five times.")
			w.finishAttempt(fiveTries+"; touch broken", "Raised the limit.")
			b.sees("3 attempts wait for a pick")
			b.inspect("attempts")
			b.open("/c/ACME/issues/ACME-1")
			b.inspect("attempts-issue")

			b.run(chromedp.EmulateViewport(width, 800))
			b.open("/c/ACME/")
			b.press("Compare the attempts")
			b.has("#side-by-side .ln .k")
			b.tap(fmt.Sprintf("#name-attempt-%d button", large))
			b.until("the issue's changes", `location.pathname === "/c/ACME/issues/ACME-1/changes"`)
			b.sees("A request is tried five times.", "Merge")
			w.Get("/api/issues/ACME-1/attempts").Has(M{"status": "picked", "attempts.1.number": large, "attempts.1.picked": true})
		})
	}
}

func TestTenAttemptsAreReadAndPickedByKeyboard(t *testing.T) {
	w := newWorkshop(t, "")
	b := signedIn(t, w.Server, w.Caller)
	w.startAttempts("Retry failed downloads for longer", 10)
	var last int
	for i := range 10 {
		last, _ = w.finishAttempt(fmt.Sprintf("%s; seq %d >tries.txt", fiveTries, i+1), "Tries five times.")
	}
	w.awaitPickNotice()
	b.open(attemptsPage)
	b.inspect("attempts-ten")
	b.keys(strings.Repeat("j", 10) + kb.Enter)
	b.until("the last column", fmt.Sprintf(`document.activeElement.id === "attempt-%d" &&
		document.activeElement.getBoundingClientRect().right <= innerWidth`, last))
	b.eval(fmt.Sprintf(`document.querySelector("#name-attempt-%d button").focus()`, last))
	b.keys(kb.Enter)
	b.until("the issue's changes", `location.pathname === "/c/ACME/issues/ACME-1/changes"`)
	w.Get("/api/issues/ACME-1/attempts").Has(M{"attempts.9.picked": true})
}

func TestAnAttemptIsPickedOnItsOwnChangesPage(t *testing.T) {
	w := newWorkshop(t, "")
	b := signedIn(t, w.Server, w.Caller)
	w.startAttempts("Retry for longer", 2)
	_, own := w.finishAttempt(backOff, "Backs off.")
	b.open("/c/ACME/issues/" + own + "/changes")
	b.sees("A request is tried five times.")
	b.inspect("attempts-own-changes")
	b.tap("form.pick button")
	b.until("the issue's changes", `location.pathname === "/c/ACME/issues/ACME-1/changes"`)
	b.sees("A request is tried five times.")
}
