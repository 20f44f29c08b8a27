package console_test

import (
	"strings"
	"testing"
)

const editBox = `.changed .thread textarea`

func (b browser) editBoxHas(text string) {
	b.t.Helper()
	b.until("one box, with "+text, `[...document.querySelectorAll(".thread textarea")].filter(box => box.checkVisibility())
		.map(box => box.matches(`+quoted(editBox)+`) && box.value).join() === `+quoted(text))
}

func TestTextInADraftsBoxOutlivesTheLayoutAReloadAndAnotherTabsSave(t *testing.T) {
	w := newWorkshop(t, "")
	w.done("Back off", backOff, "Done.")
	diff := w.Get("/api/issues/ACME-1/diff").OK()
	draft := w.Post("/api/issues/ACME-1/review/drafts", M{"diff": diff.ID(), "path": "fetch/retry.go", "line": 14, "body": "First"}).Created()
	b := signedIn(t, w.Server, w.Caller)
	b.open("/c/ACME/issues/ACME-1/changes")
	b.tap(".changed .thread summary")
	b.eval(`document.querySelector(` + quoted(editBox) + `).value = "Mine"`)
	b.press("Side by side")
	b.has(".pair")
	b.editBoxHas("Mine")
	b.open("/c/ACME/issues/ACME-1/changes")
	b.editBoxHas("Mine")

	w.Patch("/api/issues/ACME-1/review/drafts/"+draft.ID(), M{"body": "Theirs"}).OK()
	b.sees("Someone else has changed this", "Theirs")
	b.editBoxHas("Mine")
	b.inspect("review-draft-conflict")
	b.press("Save")
	b.editBoxHas("")
	b.misses("Theirs")
	w.Get("/api/issues/ACME-1/review/drafts/" + draft.ID()).Has(M{"body": "Mine"})
}

func TestACommentThatIsOnlyTypedIsKeptAskedAboutAndSent(t *testing.T) {
	w := newWorkshop(t, "")
	w.done("Back off", backOff, "Done.")
	b := signedIn(t, w.Server, w.Caller)
	b.open("/c/ACME/issues/ACME-1/changes")
	b.tap(`[data-path="fetch/retry.go"] .gap button`)
	b.tap(`[data-path="fetch/retry.go"] [data-n="2"]`)
	b.keys("On context.")
	b.open("/c/ACME/issues/ACME-1/changes")
	b.has(".changed .thread")
	b.sees("On context.", "Finish the review (1)")

	b.tap(".changed .thread summary")
	b.eval(`document.querySelector(` + quoted(editBox) + `).value = "On context, changed."`)
	b.tap(`[data-path="fetch/retry.go"] [data-n="19"]`)
	b.keys("Only typed.")
	b.eval(`window.confirm = question => { window.asked = question; return false }; 0`)
	b.press("Squash")
	b.until("a question", `window.asked?.includes("typed a comment")`)
	b.tap("#send-review summary")
	b.press("Send to the agent")
	if prompt := w.dev.Next().Prompt; !strings.Contains(prompt, "On context, changed.") || strings.Count(prompt, "Only typed.") != 1 {
		t.Errorf("the agent was told:\n%s", prompt)
	}
	b.sees("The agent is working")
	b.misses("settled or removed")
}

func TestADecisionLeadsPastASkippedIssueAndTheLayoutKeepsItsFile(t *testing.T) {
	w := newWorkshop(t, "")
	for _, name := range []string{"a", "b", "c", "d"} {
		w.repo.Commit(name, "before\n")
	}
	w.done("Skipped", "for f in a b c d; do seq 60 >$f; done", "Done.")
	w.done("Second", "touch second", "Done.")
	w.done("Third", "touch third", "Done.")
	b := signedIn(t, w.Server, w.Caller)
	b.open("/c/ACME/issues/ACME-1/changes")
	b.has(`[data-path="a"] .ln`)
	b.tap(`.tree button[title="c"]`)
	b.has(`[data-path="c"] .ln`)
	b.keys("u")
	b.has(`[data-path="c"] .pair`)
	b.until("the file at the top", `Math.abs(document.querySelector('[data-path="c"]').getBoundingClientRect().top - 50) < 20`)

	b.keys("]")
	b.has(`.changed[data-path="second"]`)
	b.press("Merge")
	b.sees("ACME-2 is merged", "Third")
	b.press("Discard")
	b.sees("ACME-3 is discarded", "Skipped")
}
