package console_test

import (
	"strconv"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay/belay/internal/testenv/servertest"
)

// dragWithMouse drags an element sideways, until it is over another.
func (b browser) dragWithMouse(from, to string) {
	b.t.Helper()
	at := b.eval(`(() => { const [from, to] = [` + quoted(from) + `, ` + quoted(to) + `].map(s => document.querySelector(s));
		from.scrollIntoView({block: "center"});
		return [from.getBoundingClientRect().x + 40, from.getBoundingClientRect().y + 30, to.getBoundingClientRect().x + 40] })()`).([]any)
	start, y, end := at[0].(float64), at[1].(float64), at[2].(float64)
	for _, step := range []input.DispatchMouseEventParams{
		{Type: "mousePressed", X: start},
		{Type: "mouseMoved", X: start + 20},
		{Type: "mouseMoved", X: end - 5},
		{Type: "mouseMoved", X: end},
		{Type: "mouseReleased", X: end},
	} {
		step.Y, step.Button = y, "left"
		if _, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, step); err != nil {
			b.t.Fatal(err)
		}
	}
}

func TestTheBoardCountsReachesAndMovesItsCards(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	for i := range 17 {
		acme.Issue("Card "+strconv.Itoa(i+1), nil)
	}
	b := signedIn(t, s, s.Caller)
	b.open("/c/ACME/board")
	b.until("the count", `document.querySelector("#column-backlog h2 small").textContent === "17"`)
	b.press("Show 2 more")
	b.until("the oldest card", loaded+` && document.getElementById("issue-ACME-1")`)
	landed := func(identifier, status string) {
		t.Helper()
		b.until(identifier+" in "+status, `document.activeElement.matches("#column-`+status+` #issue-`+identifier+` a")`)
		s.Get("/api/issues/" + identifier).Has(M{"status": status})
	}
	drag := func(event, selector string) {
		b.eval(`void document.querySelector(` + quoted(selector) + `).dispatchEvent(new DragEvent("` + event + `", {bubbles: true}))`)
	}

	b.dragWithMouse("#issue-ACME-1 a", "#column-done")
	landed("ACME-1", "done")
	b.run(chromedp.KeyEvent(kb.ArrowLeft, chromedp.KeyModifiers(chromedp.ModifierShift)))
	landed("ACME-1", "blocked")
	b.run(chromedp.KeyEvent("m"), chromedp.KeyEvent(kb.ArrowUp), chromedp.KeyEvent("\r"))
	landed("ACME-1", "in_review")
	b.press("Move ACME-17")
	b.inspect("board-menu")
	b.press("Todo")
	landed("ACME-17", "todo")

	drag("dragstart", "#issue-ACME-2 a")
	s.Patch("/api/issues/ACME-2", M{"status": "done"}).OK()
	drag("drop", "#column-todo")
	b.sees("Someone else has just moved ACME-2")
	landed("ACME-2", "done")

	b.fill("Priority", "High")
	b.sees("No issue matches")
}
