package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/belay/belay/internal/testenv/servertest"
)

const retryBefore = `// Package fetch downloads files.
package fetch

import (
	"errors"
	"net/http"
	"time"
)

var errGaveUp = errors.New("gave up")

// Get tries a request until it succeeds.
func Get(client *http.Client, url string) (*http.Response, error) {
	for attempt := 0; attempt < 3; attempt++ {
		response, err := client.Get(url)
		if err == nil {
			return response, nil
		}
		time.Sleep(time.Second)
	}
	return nil, errGaveUp
}
`

const backOff = `sed -i 's/attempt < 3/attempt < 5/; s/if err == nil {/if err == nil \&\& response.StatusCode < 500 {/; ` +
	`s/time.Second)/time.Second << attempt)/' fetch/retry.go; printf '# Fetch\n\nA request is tried five times.\n' >fetch/README.md; ` +
	`echo '{}' >flake.lock`

// workshop is a company with a repository and an agent that the test steers.
type workshop struct {
	*servertest.Server
	t       *testing.T
	acme    servertest.Company
	repo    servertest.Repository
	dev     *servertest.PuppetAgent
	project string
}

func newWorkshop(t *testing.T, check string, options ...servertest.Option) workshop {
	w := workshop{t: t, Server: servertest.Start(t, "", options...), repo: servertest.NewRepository(t)}
	w.repo.Commit("fetch/retry.go", retryBefore)
	w.acme = w.Company("Acme")
	w.project = w.acme.Project("Fetch", M{"repository": w.repo.Dir, "check": check}).ID()
	w.dev = w.acme.PuppetAgent("dev", nil)
	return w
}

// done has the agent finish a new issue with a script.
func (w workshop) done(title, script, summary string) {
	on, p := w.dev.Start(title, M{"projectId": w.project})
	w.finish(p, script, summary)
	w.AwaitIssue(on.ID())
}

func (w workshop) finish(p *servertest.Puppet, script, summary string) {
	p.Must(script)
	p.Call("finish_task", M{"disposition": "done", "summary": summary}).OK()
	p.Exit(0)
	ended := w.AwaitRun(p.RunID)
	if ended.Text("delivery") != "pushed" || w.Get("/api/issues/"+ended.Text("issueId")).Text("status") != "done" {
		w.t.Fatalf("the work is not done: %s", ended)
	}
}

func (b browser) keys(keys string) {
	b.t.Helper()
	b.run(chromedp.KeyEvent(keys))
}

func (b browser) has(selector string) {
	b.t.Helper()
	b.until(selector, `document.querySelector(`+quoted(selector)+`)?.checkVisibility({visibilityProperty: true})`)
}

// tap presses an element with the mouse.
func (b browser) tap(selector string) {
	b.t.Helper()
	b.has(selector)
	b.eval(`document.querySelector(` + quoted(selector) + `).scrollIntoView({block: "center"})`)
	b.run(chromedp.Click(chromedp.CSS(selector)))
}

func TestAReviewGoesByKeyboardFromTheInboxToAMergedCommit(t *testing.T) {
	w := newWorkshop(t, "true")
	w.done("Back off between retries", backOff, "`Get` now tries five times, doubles its pause each time, and also retries a server's error.")
	w.done("Add a licence", "echo MIT >LICENSE", "Added.")
	b := signedIn(t, w.Server, person(w.Server, w.acme, "member"))
	b.sees("ACME-1 Back off between retries", "doubles its pause", "3 files +7 -3", "Check passed", "ACME-2")
	b.inspect("inbox-ready")
	b.keys("j\r")

	b.sees("time.Second << attempt")
	b.has(".ln.add mark")
	b.has(".ln .k")
	b.has(`.changed.folded[data-path="flake.lock"]`)
	b.misses("Package fetch")
	b.keys("jvnnnnn")
	b.has(`.ln.add:focus [data-n="14"]`)
	b.keys("NNN\r")
	b.eval(`document.activeElement.value = ""`) // the driver types its Enter although the page has prevented that
	b.keys("Close the body of a response that you do not return.")
	b.inspect("review-editor")
	b.run(chromedp.KeyEvent("\r", chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	b.sees("Not sent", "lines 14–16")
	b.tap(`[data-path="fetch/retry.go"] [data-n="19"]`)
	b.keys("Is 16 seconds too long?")

	// Drafts, ticks and text that is still being typed all outlive a reload.
	b.open("/c/ACME/issues/ACME-1/changes")
	b.sees("Close the body")
	b.has(`.changed.folded[data-path="fetch/README.md"]`)
	b.press("Add to the review")
	b.sees("Finish the review (2)")
	b.has(".ln:focus")
	b.keys("e")
	b.sees("Package fetch")
	b.keys("u")
	b.has(".pair > .del + .add")
	b.inspect("review-split")
	b.has(".pair")
	b.keys("ur")
	b.has("#send-review textarea:focus")
	b.keys("Nearly there.")
	b.inspect("review-send")
	b.run(chromedp.KeyEvent("\r", chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	p := w.dev.Next()
	for _, want := range []string{"Nearly there.", "fetch/retry.go:14-16", "response.StatusCode < 500", "fetch/retry.go:19", "16 seconds"} {
		if !strings.Contains(p.Prompt, want) {
			t.Errorf("the prompt lacks %q:\n%s", want, p.Prompt)
		}
	}

	b.open("/c/ACME/runs/" + p.RunID + "/changes")
	b.sees("The agent is working", "time.Second << attempt")
	b.open("/c/ACME/issues/ACME-1/changes")
	b.sees("Close the body")
	p.Call("answer_line_comment", M{"number": 1, "answer": "Right. It is closed before the pause now."}).OK()
	p.Call("answer_line_comment", M{"number": 2, "answer": "The pause now stops at four seconds."}).OK()
	b.sees("closed before the pause")
	w.finish(p, `sed -i 's/\t\ttime.Sleep.*/\t\tif err == nil {\n\t\t\tresponse.Body.Close()\n\t\t}\n`+
		`\t\ttime.Sleep(time.Second << min(attempt, 2))/' fetch/retry.go`,
		"`Get` tries five times with a growing pause, also after a server's error, and closes the responses that it drops.")
	// The commit on the screen is no longer the tip, so it cannot be merged.
	b.sees("a newer commit")
	b.press("Merge")
	b.sees("There is a newer commit. Show it first.")
	b.misses("3 files +")
	b.inspect("review-stale")
	b.open("/c/ACME/issues/ACME-1")
	b.sees("reviewed the changes", "Nearly there.", "fetch/retry.go:19", "stops at four seconds")
	b.sees("See them in the changes", "Review and merge it")
	b.misses("answer_line_comment")
	b.inspect("issue-reviewed")
	b.open("/c/ACME/issues/ACME-1/changes")
	b.sees("response.Body.Close()", "Outdated", "lines 14–16", "stops at four seconds")
	b.inspect("review")
	b.keys("l")
	b.sees("1 file changed since your review")
	b.has(`.ln.del [data-o="19"]`)
	b.keys("s\r")

	b.sees("ACME-1 is merged into main", "Add a licence", "MIT", "has moved on")
	if merged := w.Get("/api/issues/ACME-1").Text("merged.commit"); merged != w.repo.Git("rev-parse", "main") ||
		w.repo.Git("rev-list", "--count", "main") != "3" || !strings.Contains(w.repo.Git("show", "main:fetch/retry.go"), "Body.Close") {
		t.Errorf("main is not the squash %s", merged)
	}
	b.keys("d\r")
	b.sees("ACME-2 is discarded", "Nothing waits for you")
	w.repo.Git("rev-parse", "belay/ACME-2")
}

func TestAReviewOnAPhoneMeetsAConflictAndAFailingMergedTree(t *testing.T) {
	w := newWorkshop(t, "while test -e hang; do sleep 1; done; ! test -e breaks || test -e mended || { echo It broke.; false; }")
	w.done("Back off between retries", backOff, "Done.")
	b := signedIn(t, w.Server, w.Caller)
	onPhone := func(name string) {
		b.inspect(name)
		b.run(chromedp.EmulateViewport(390, 800))
	}
	onPhone("inbox-phone")
	b.press("Review the changes")
	b.sees("time.Second << attempt")
	w.repo.Commit("fetch/retry.go", strings.Replace(retryBefore, "< 3", "< 4", 1))
	b.press("Merge")
	b.sees("This conflicts with main in fetch/retry.go", "<<<<<<< main", ">>>>>>> belay/ACME-1")
	b.misses("belay do")
	b.misses("Squash")
	onPhone("review-conflict")
	b.press("Have the agent resolve it")
	p := w.dev.Next()
	if !strings.Contains(p.Prompt, "Merge origin/main") {
		t.Errorf("the agent was told:\n%s", p.Prompt)
	}
	w.finish(p, "git merge -X ours origin/main", "Merged main.")
	w.repo.Commit("breaks", "")
	b.press("Show it")
	b.sees("has moved on")
	b.press("Merge")
	b.sees("The check fails on the merged tree", "It broke.")
	b.settled()
	b.misses("--no-check")
	onPhone("review-check-failed")

	b.tap(`[data-path="fetch/README.md"] [data-n="3"]`)
	b.eval(`document.querySelector("[name=startLine]").value = 1`)
	b.keys("Say why.")
	b.press("Add to the review")
	b.sees("lines 1–3")
	b.press("Change it")
	b.has(".changed .thread textarea")
	b.eval(`document.querySelector(".changed .thread textarea").value = "Say why five."`)
	b.press("Save")
	b.sees("Say why five.")
	b.tap(`[data-path="fetch/retry.go"] .on-file`)
	b.has(".editor textarea:focus")
	b.keys("Never mind.")
	b.press("Add to the review")
	b.sees("Finish the review (2)")
	onPhone("review-drafts")
	b.tap(`[data-path="fetch/retry.go"] .thread summary`)
	b.press("Delete")
	b.misses("Never mind.")
	b.press("Have the agent mend it")
	w.finish(w.dev.Next(), "git merge origin/main; touch mended", "Mended.")
	b.press("Show it")
	b.sees("4 files")
	b.press("Merge")
	b.sees("ACME-1 is merged into main", "Nothing waits for you")
	w.repo.Git("cat-file", "-e", "main:mended")

	// A check that is running shows on a page that did not start it.
	w.done("Add a licence", "echo MIT >LICENSE", "Added.")
	w.repo.Commit("hang", "")
	b.open("/c/ACME/issues/ACME-2/changes")
	b.sees("MIT")
	b.press("Merge")
	b.sees("Checking the merged tree")
	b.open("/c/ACME/issues/ACME-2/changes")
	b.sees("Checking the merged tree", "MIT")
	onPhone("review-checking")
}

func TestMarkupInAChangeAndItsCommentsStaysInert(t *testing.T) {
	w := newWorkshop(t, "")
	w.done(planted, "cat >page.html <<'END'\n"+planted+"<script>alert(2)</script>\nif (admin\u202e) { \u200b }\nEND\n"+
		"cp page.html '<img class=planted>\u202egnp.js'; cp page.html fake.png\n"+
		`echo '<svg xmlns="http://www.w3.org/2000/svg" width="60" height="60" onload="alert(3)"><script>alert(4)</script>`+
		`<circle cx="30" cy="30" r="25" fill="teal"/></svg>' >a.svg`+"\n"+
		"echo R0lGODlhAQABAIAAAAUEBAAAACwAAAAAAQABAAACAkQBADs= | base64 -d >b.gif", planted)
	diff := w.Get("/api/issues/ACME-1/diff").OK()
	w.Post("/api/issues/ACME-1/review/drafts", M{"diff": diff.ID(), "path": diff.Text("files.0.path"), "line": 1, "body": planted}).Created()
	w.Post("/api/issues/ACME-1/review", M{}).OK()
	p := w.dev.Next()
	p.Call("answer_line_comment", M{"number": 1, "answer": planted}).OK()
	// The follow-up and its retry fail, and the run's own tab still leads to the issue's changes.
	p.Exit(1)
	w.dev.Next().Exit(1)
	w.AwaitIssue("ACME-1").Has(M{"status": "blocked"})

	b := signedIn(t, w.Server, w.Caller)
	b.run(chromedp.EmulateViewport(1280, 3000))
	b.open("/c/ACME/runs/ACME-1/changes")
	b.press("Review the issue's changes")
	b.sees("The agent could not go on")
	b.until("every file", `document.querySelectorAll(".changed > .body").length === 5`)
	b.until("two images", `[...document.querySelectorAll("main img")].filter(image => image.naturalWidth).length === 2`)
	b.has(".changed .thread .answer")
	b.sees(`<img class=planted>\u202egnp.js`, `admin\u202e) { \u200b }`, "<script>alert(2)</script>")
	if found := b.eval(`document.querySelector("main :is(.planted, [onerror], script, svg, img:not(.images *), [href^='javascript' i])")` +
		`?.outerHTML ?? ""`); found != "" {
		t.Errorf("the page holds %s", found)
	}
	if b.eval(`/[\u202e\u200b]/.test(document.body.innerText)`) != false {
		t.Error("the page has a character that hides or reorders text")
	}
	b.inspect("review-inert")

	plain := visitorFor(t, w.Caller)
	svg := plain.linkOn("/c/ACME/issues/ACME-1/changes/lines?start=1&diff="+diff.ID(), "/images/")
	if header := plain.wants(200, "GET", svg, "").header; header.Get("Content-Disposition") != "attachment" ||
		!strings.Contains(header.Get("Content-Security-Policy"), "sandbox") {
		t.Errorf("an SVG is served with %v", header)
	}
	plain.wants(401, "GET", strings.Replace(svg, "/1/new", "/4/new", 1), "")
}
