package console_test

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/belay/belay/internal/testenv/servertest"
)

// controlOf is a JavaScript expression for the control with this label.
func controlOf(label string) string { return find("label.field > span", label) + ".nextElementSibling" }

// toldAt waits for a message at a field.
func (b browser) toldAt(label, message string) {
	b.t.Helper()
	b.until(quoted(message)+" at "+label, `!document.querySelector("[aria-busy]") && `+
		find("label.field > span", label)+`.parentElement.querySelector("output").textContent.includes(`+quoted(message)+`)`)
}

// holds waits until a field has this text.
func (b browser) holds(label, text string) {
	b.t.Helper()
	b.until(quoted(text)+" in "+label, loaded+" && "+controlOf(label)+".value === "+quoted(text))
}

func TestASaveOverAChangeThatWasNotSeenIsAConflictThatKeepsTheTypedText(t *testing.T) {
	s := servertest.Start(t, "")
	acme, ops := s.Company("Acme"), newShop(t, "Deploys a branch.")
	dev := acme.Agent("dev", nil).ID()
	connection := ops.connect(s, acme, dev)
	acme.Issue("Rope", M{"description": "Long"})
	acme.Issue("Knots", nil)
	acme.Issue("Maps", nil)
	const issue = "/api/issues/ACME-1"
	b := signedIn(t, s, s.Caller)

	b.open("/c/ACME/issues/ACME-1")
	b.press("Edit")
	b.fill("Description", "Mine")
	s.Patch(issue, M{"description": "Theirs", "title": "Their rope"}).OK()
	b.sees("Their rope")
	b.press("Save")
	b.toldAt("Description", "Theirs")
	b.holds("Description", "Mine")
	b.inspect("issue-conflict")
	s.Get(issue).Has(M{"description": "Theirs"})
	b.send("Save")
	s.Get(issue).Has(M{"description": "Mine", "title": "Their rope"})

	b.eval(controlOf("Blocked by") + `.value = "ACME-2"`)
	s.Patch(issue, M{"blockedByIssueIds": []string{"ACME-3"}}).OK()
	b.fill("Blocked by", "ACME-2")
	b.toldAt("Blocked by", "ACME-3")
	b.holds("Blocked by", "ACME-2")

	b.fill("Blocked by", "ACME-3")
	b.misses("Someone else has changed this")

	document := issue + "/documents/plan"
	first := s.Put(document, M{"body": "one\ntwo\nthree\nfour"}).Text("latestRevisionId")
	b.open("/c/ACME/issues/ACME-1/documents/plan")
	b.press("Edit")
	b.fill("Text", "ONE\ntwo\nthree\nfour\nfive")
	s.Put(document, M{"body": "one\ntwo\nTHREE\nfour", "baseRevisionId": first}).OK()
	b.press("Save")
	b.toldAt("Text", "has both changes")
	b.send("Save")
	s.Get(document).Has(M{"body": "ONE\ntwo\nTHREE\nfour\nfive"})

	grants := "/api/agents/" + dev + "/tools"
	allow, deny := M{"effect": "include", "connection": "ops"}, M{"effect": "exclude", "connection": "ops", "tool": "deploy"}
	b.open("/c/ACME/agents/" + dev + "/tools")
	b.fill("Add a grant", "Allow ops")
	b.fill("Only tools named", "list_*")
	s.Put(grants, []M{allow, deny}).OK()
	b.press("Save grants")
	b.sees("Someone else changed this meanwhile", "Deny ops")
	s.Get(grants).Are(allow, deny)
	b.send("Save grants")
	s.Get(grants).Are(allow, deny, M{"effect": "include", "connection": "ops", "tool": "list_*"})
	b.sees("does nothing, since no tool matches it", "ops__deploy", "Denied")

	b.open("/c/ACME/connections/" + connection + "/settings")
	b.fill("Effect", "Ask a person first")
	s.Patch("/api/connections/"+connection, M{"rules": []M{{"effect": "deny", "tool": "deploy"}}}).OK()
	b.press("Save rules")
	b.sees("Someone else changed this meanwhile")
	b.send("Save rules")
	s.Get("/api/connections/"+connection).At("rules").Are(M{"effect": "deny", "tool": "deploy"}, M{"effect": "approval"})

	for _, name := range []string{"knots", "maps"} {
		folder := t.TempDir()
		servertest.WriteFile(t, filepath.Join(folder, "SKILL.md"), "---\nname: "+name+"\ndescription: A skill.\n---\nLook closely.")
		s.Post(acme.Path+"/skills/import", M{"source": folder}).Created()
	}
	skills := "/api/agents/" + dev + "/skills"
	b.open("/c/ACME/agents/" + dev + "/skills")
	b.fill("knots", "Always the newest")
	s.Put(skills, []M{{"key": "maps"}}).OK()
	b.press("Save skills")
	b.sees("Someone else changed this meanwhile")
	b.send("Save skills")
	s.Get(skills).Pluck("key").Are("knots", "maps")
}

func TestTypedTextOutlivesBackAndASettledCardAndAlwaysReachesTheAgent(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	dev := acme.PuppetAgent("dev", nil)
	issue, p := dev.Start("Rope", nil)
	b := signedIn(t, s, s.Caller)

	b.open("/c/ACME/issues/ACME-1")
	b.sees("so far, last output")
	b.fill("Comment", "Now coil it.")
	p.Exit(0)
	b.sees("Comment and start the agent")
	b.press("Comment and start the agent")
	if p = dev.Next(); !strings.Contains(p.Prompt, "Now coil it.") {
		t.Errorf("the agent was told:\n%s", p.Prompt)
	}
	b.holds("Comment", "")

	optional := M{"kind": "ask_user_questions", "payload": M{"questions": []M{{"id": "q", "prompt": "Which way?"}}}}
	asked := p.Call("request_human_input", optional).OK().Text("interaction.id")
	b.press("Answer")
	b.toldAt("In your own words", "Choose an option or write an answer")
	b.fill("In your own words", "Clockwise, please.")
	s.Post("/api/issues/ACME-1/interactions/"+asked+"/cancel", nil).OK()
	b.sees("Your text was not sent", "Clockwise, please.")
	b.inspect("issue-rescued")
	b.press("Close")
	p.Call("request_human_input", question("", "Which rope?", "red")).OK()
	b.press("Answer")
	b.toldAt("In your own words", "Choose an option")
	b.press("Decline to answer")
	b.fill("Why", "You decide.")
	b.actOn("the button", find("button", "Decline"), "found.click()")
	b.sees("Rejected")
	s.Get("/api/issues/ACME-1/interactions").Pluck("status").Are("cancelled", "rejected")

	s.Post("/api/runs/"+p.RunID+"/cancel", nil).OK()
	b.sees("Nothing is running")
	b.holds("Status", "todo")
	b.inspect("issue-stopped")
	b.press("Retry")
	p = dev.Next()
	// The button is pressed before the page has learned that the run ended.
	b.sees("dev is working")
	b.eval(`stream.close()`)
	b.fill("Comment", "And store it.")
	p.Exit(0)
	s.AwaitIssue(issue.ID()).Has(M{"status": "done"})
	b.press("Comment")
	dev.Next().Exit(0)

	b.open("/c/ACME/issues/new")
	b.fill("Title", "Half a thought")
	b.eval(`history.back()`)
	b.sees("Properties")
	b.open("/c/ACME/issues/new")
	b.holds("Title", "Half a thought")
	b.press("Clear it")
	b.holds("Title", "")

	b.open("/c/ACME/agents/" + dev.ID + "/instructions")
	b.fill("AGENTS.md", "Be brief.")
	b.press("Add a file")
	b.submit("Write it", "Its path", "notes.md")
	b.holds("notes.md", "")
	b.open("/c/ACME/agents/" + dev.ID + "/instructions")
	b.holds("AGENTS.md", "Be brief.")

	s.Post(acme.Path+"/secrets", M{"key": "OTHER", "value": "invented"}).Created()
	b.open("/c/ACME/agents/new")
	b.submit("Save the key", "Name", "keyed", "API key", "an-invented-key")
	b.misses("Save the key")
	b.holds("Name", "keyed")
	if b.eval(`JSON.stringify(sessionStorage).includes("an-invented-key")`) != false {
		t.Error("a key was kept as a draft")
	}
}

func TestAnySelectionOfADocumentIsAnnotated(t *testing.T) {
	s := servertest.Start(t, "")
	s.Company("Acme").Issue("Rope", nil)
	const document = "/api/issues/ACME-1/documents/plan"
	s.Put(document, M{"body": "# 🧗 [Plan](https://example.com/go) &amp; \\* ![go](https://example.com/a.png) https://example.com\r\n\r\n" +
		"Tie **the knot** with `care\u202e` and go.\r\n\r\n1. go left\r\n2. go right\r\n\r\n```sh\r\ngo\r\n```\r\n\r\n" +
		"| a |\r\n|---|\r\n| end |\r\n"})
	b := signedIn(t, s, s.Caller)
	b.open("/c/ACME/issues/ACME-1/documents/plan")
	for i, selection := range []struct {
		from, to, want, after string
		start, end            int
	}{
		{from: "strong", start: 4, to: "p code", end: 4, want: "knot** with `care", after: "\u202e`"},
		{from: "li", start: 3, to: "li + li", end: 2, want: "left\r\n2. go", after: " right"},
		{from: "pre code", to: "pre code", end: 2, want: "go", after: "\r\n```"},
		{from: "td", to: "td", end: 3, want: "end", after: " |"},
	} {
		b.eval(fmt.Sprintf(`{ const text = selector => document.querySelector("[data-quotable] " + selector).firstChild;
			getSelection().setBaseAndExtent(text(%q), %d, text(%q), %d) }`, selection.from, selection.start, selection.to, selection.end))
		b.holds("Passage", strings.ReplaceAll(selection.want, "\r", ""))
		b.send("Annotate", "Remark", "Why?")
		quote := s.Get(document + "/annotations").At(strconv.Itoa(i) + ".selector.quote").Has(M{"exact": selection.want})
		if !strings.HasPrefix(quote.Text("suffix"), selection.after) {
			t.Errorf("%q was anchored as %s", selection.want, quote)
		}
	}
}

func TestMistakesAreDeletedAndFormsSendWhatWasMeantOnce(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	dev := acme.Agent("dev", M{"command": []string{"true"}}).ID()
	acme.Issue("Rope", nil)
	acme.Issue("Knots", M{"parentId": "ACME-1"})
	s.Post("/api/issues/ACME-1/comments", M{"body": "A slip"}).Created()
	s.Put("/api/issues/ACME-1/documents/plan", M{"body": "A draft"})
	b := signedIn(t, s, s.Caller)
	if _, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{
		TimezoneID: "Pacific/Auckland",
	}); err != nil {
		t.Fatal(err)
	}

	b.open("/c/ACME/issues/ACME-1/documents/plan")
	b.press("Delete document")
	b.sees("Properties", "Deleted")
	s.Get("/api/issues/ACME-1/documents").Are()
	file := filepath.Join(t.TempDir(), "wrong.txt")
	servertest.WriteFile(t, file, "Not this one")
	b.press("Attach a file")
	b.run(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{file}))
	b.send("Attach")
	b.inspect("issue-attachment")
	b.send("Delete attachment")
	acme.List("issues/ACME-1/attachments").Are()
	b.send("Delete comment")
	s.Get("/api/issues/ACME-1/comments").Are()
	b.eval(`void (window.confirm = question => { localStorage.asked = question; return true })`)
	b.press("Delete issue")
	b.until("the list", loaded+` && location.pathname === "/c/ACME/issues"`)
	if asked := b.eval(`localStorage.asked`).(string); !strings.Contains(asked, "The issue ACME-2 is part of it.") {
		t.Errorf("the question was %q", asked)
	}
	acme.List("issues").Pluck("title").Are("Knots")

	b.open("/c/ACME/secrets")
	b.press("Add a secret")
	b.submit("Save secret", "Key", "MY TOKEN", "Value", "pasted\n")
	b.toldAt("Key", "Use letters, digits and underscores")
	b.inspect("secret-refused")
	b.send("Save secret", "Key", "TOKEN")
	s.Patch("/api/agents/"+dev, M{"env": M{"TOKEN": M{"secret": "TOKEN"}}}).OK()
	key := s.As(s.Post("/api/agents/"+dev+"/keys", M{"name": "CI"}).Created().Text("token"))
	key.Post("/api/agents/me/secrets/TOKEN/value", nil).OK().Has(M{"value": "pasted"})

	// The navigation is held up, as by a slow network, while the button is pressed again.
	b.open("/c/ACME/routines/new")
	b.eval(`navigation.addEventListener("navigate", event => { event.preventDefault(); window.held = true }, {once: true})`)
	b.submit("Create routine", "Title", "Triage")
	b.until("the navigation", `window.held`)
	b.eval(`window.sent = 0; { const real = fetch; window.fetch = (to, how) => (sent += how.method === "POST", real(to, how)) }`)
	b.press("Create routine")
	if b.eval(`sent`) != 0.0 {
		t.Error("a second click sent the form again")
	}
	acme.List("routines").Pluck("title").Are("Triage")

	b.open("/c/ACME/routines/" + acme.List("routines").Text("0.id"))
	b.press("Add a schedule")
	b.holds("Time zone", "Pacific/Auckland")
	b.submit("Add schedule", "Schedule", "sometimes")
	b.toldAt("Schedule", "Schedule must be five fields")
	b.send("Add schedule", "Schedule", "0 9 1 3 *")
	b.until("the first of March", `/Next, in that zone: \w+ 1 Mar \d+, 09:00/.test(document.body.innerText)`)
}
