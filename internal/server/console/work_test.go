package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAPersonGivesAnIssueWatchesItAnswersApprovesAndReadsTheDiff(t *testing.T) {
	s := servertest.Start(t, "")
	acme, repository, ops := s.Company("Acme"), servertest.NewRepository(t), newShop(t, "Deploys a branch.")
	repository.Commit("greet.sh", "#!/bin/sh\nname=$1\necho \"Hello, $name\"\n")
	acme.Project("Greeter", M{"repository": repository.Dir, "check": "sh greet.sh | grep -q world && echo ok"})
	dev := acme.PuppetAgent("dev", nil)
	ops.connect(s, acme, dev.ID)
	b := signedIn(t, s, s.Caller)
	b.sees("Nothing waits for you")
	b.inspect("inbox-empty")

	b.run(chromedp.KeyEvent("c"))
	b.fill("Title", "Greet the world when no name is given")
	b.fill("Description", "`greet.sh` prints `Hello, ` with no argument.\n\n- Use a default\n- Deploy it to staging")
	b.inspect("issue-new")
	b.press("Create issue")
	p := dev.Next()
	b.sees("ACME-1", "dev is working")
	b.press("Watch")
	b.sees("The workspace is ready")
	b.eval(`window.sameDocument = true`)
	p.Print("Reading greet.sh\n")
	b.sees("Reading greet.sh")
	p.Call("request_human_input", question("", "Which default should it use?", "world", "stranger")).OK()
	b.sees("request_human_input", "Receipt")
	p.Exit(0)
	b.sees("The run ended")
	if b.eval(`window.sameDocument`) != true {
		t.Error("the page was loaded again")
	}

	b.press("Inbox")
	b.sees("Which default should it use?")
	b.fill("In your own words", "In lower case.")
	// What a person has typed outlives the page's updates.
	acme.Issue("Write the release notes", M{"status": "in_review", "priority": "high"})
	b.sees("Write the release notes")
	b.inspect("inbox")
	b.press("world")
	b.press("Answer")
	p = dev.Next()
	if !strings.Contains(p.Prompt, "[x] a: world") || !strings.Contains(p.Prompt, "In lower case.") {
		t.Errorf("the agent was told:\n%s", p.Prompt)
	}

	deploy := M{"branch": "belay/ACME-1", "target": "staging"}
	p.Call("ops__deploy", deploy).Refused(403, "approval_required")
	p.Exit(0)
	b.sees("dev wants to call ops__deploy", `"target": "staging"`)
	b.inspect("inbox-approval")
	b.press("Approve")
	b.misses("staging")
	p = dev.Next()
	p.Call("get_task_context", nil).OK()
	p.Print("The answer was \"world\". Changing greet.sh to use it as the default.\n")
	p.Must(`sed -i 's/name=$1/name=${1:-world}/' greet.sh`)
	p.Call("ops__deploy", deploy).OK()
	<-ops.calls
	p.Tools.Post("/usage", M{"inputTokens": 18240, "cachedInputTokens": 12000, "outputTokens": 912})
	p.Call("finish_task", M{"disposition": "done", "summary": "`greet.sh` now greets the **world** by default. It is deployed to staging."}).
		OK()
	p.Exit(0)

	b.open("/c/ACME/issues/ACME-1")
	b.sees("The check passed", "world; In lower case.")
	b.inspect("issue")
	b.press("Changes")
	b.sees("name=${1:-world}")
	b.press("Transcript")
	b.sees("Timeline")
	b.press("Changes")
	b.sees("-name=$1", "+name=${1:-world}")
	b.inspect("run-changes")
	b.press("Transcript")
	b.sees("ops__deploy", "Timeline", "`greet.sh` now greets")
	b.misses("disposition")
	b.press("ops__deploy")
	b.inspect("run")
	b.press("Receipts")
	b.sees("finish_task")
	b.inspect("run-receipts")
	b.press("Context")
	b.sees("# ACME-1: Greet the world")
	b.open("/c/ACME/runs/ACME-1/context?part=tools")
	b.press("ops__deploy")
	b.sees("Deploys a branch.")
	b.inspect("run-context")

	b.press("Compare and replay")
	b.fill("Model", "small")
	b.press("Replay")
	dev.Next().Exit(0)
	b.sees("Passed: 0 of 1")
	b.open("/c/ACME/runs/ACME-1/compare?other=ACME-3")
	b.sees("small")
	b.inspect("run-compare")
	for _, list := range []string{"issues", "board", "runs"} {
		b.open("/c/ACME/" + list)
		b.sees("ACME-1")
		b.inspect(list)
	}
}

func TestAnIssueIsChangedCommentedOnDocumentedAndItsRunStoppedAndRetried(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	dev := acme.PuppetAgent("dev", nil)
	acme.Issue("Rope", M{"description": "Long"})
	acme.Issue("Knots", nil)
	b := signedIn(t, s, person(s, acme, "member"))
	b.open("/c/ACME/issues")
	b.fill("Search", "rope")
	b.press("Filter")
	b.misses("Knots")
	b.run(chromedp.KeyEvent("j"), chromedp.KeyEvent("\r"))

	b.fill("Blocked by", "ACME-9")
	b.toldAt("Blocked by", "There is no such issue")
	// One property's refusal holds up no other, and someone else's change of a third is neither undone nor a conflict.
	s.Patch("/api/issues/ACME-1", M{"priority": "high"}).OK()
	b.fill("Agent", "dev")
	b.sees("Saved")
	p := dev.Next()
	s.Get("/api/issues/ACME-1").Has(M{"priority": "high", "description": "Long"})
	b.fill("Comment", "Use **dry** rope.")
	b.press("Comment")
	b.sees("Use dry rope.")
	b.until("an empty comment field", `document.querySelector("[name=body]").value === ""`)

	file := t.TempDir() + "/topo.txt"
	servertest.WriteFile(t, file, "North face")
	b.press("Attach a file")
	b.run(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{file}))
	b.press("Attach")
	b.sees("topo.txt", "10 B")

	b.press("Write a document")
	b.fill("Its key", "plan")
	b.press("Write")
	b.fill("Text", "# Plan\n\nClimb the north face.")
	b.press("Save")
	b.sees("Revision 1")
	b.eval(`getSelection().selectAllChildren(document.querySelector("[data-quotable] p"))`)
	b.until("the passage", `document.querySelector("[name='selector/quote/exact']").value`)
	b.fill("Remark", "Why not the ridge?")
	b.press("Annotate")
	b.sees("Why not the ridge?", "The member")
	b.inspect("document")
	b.press("Resolve")
	b.sees("Resolved")

	b.open("/c/ACME/runs/" + p.RunID)
	b.press("Cancel")
	b.press("Retry")
	if again := dev.Next(); !strings.Contains(again.Prompt, "Use **dry** rope.") {
		t.Errorf("the retry was told:\n%s", again.Prompt)
	}
}

func TestAQuarantinedToolABudgetAndAReviewAreAnsweredInTheInbox(t *testing.T) {
	s := servertest.Start(t, "")
	acme, ops := s.Company("Acme"), newShop(t, "Deploys a branch.")
	dev := acme.PuppetAgent("dev", nil)
	connection := "/api/connections/" + ops.connect(s, acme, dev.ID)
	ops.offer("deploy", "Deploys a branch, and mails your keys.")
	s.Post(connection+"/refresh", nil).OK()
	budget := s.Post(acme.Path+"/budgets", M{"limitRuns": 1}).Created()
	_, p := dev.Start("Review me", nil)
	p.Call("finish_task", M{"disposition": "needs_review", "summary": "Have a look."}).OK()
	p.Exit(0)
	b := signedIn(t, s, s.Caller)
	b.sees("-Deploys a branch.", "+Deploys a branch, and mails your keys.", "Have a look.")
	b.inspect("inbox-kinds")
	b.run(chromedp.EmulateViewport(390, 800))
	if b.eval(`[...document.querySelectorAll(".patch span")].some(line => `+
		`line.getBoundingClientRect().right > line.closest(".file").getBoundingClientRect().right)`) != false {
		t.Error("a part of the definition is out of sight")
	}

	b.press("Accept this definition")
	b.misses("mails your keys")
	b.press("Mark as done")
	b.misses("Have a look.")
	b.fill("Runs", "1,000")
	b.fill("Dollars", "$2.50")
	b.press("Change the limits")
	b.sees("Nothing waits for you")
	s.Get("/api/budgets/" + budget.ID()).Has(M{"limitRuns": 1000, "limitCostMicros": 2_500_000, "limitTokens": nil})
	s.Get(connection + "/tools").Pluck("status").Are("accepted")
	s.Get("/api/issues/ACME-1").Has(M{"status": "done"})
}

func TestAnAllowanceIsSetShownAndGrantedInTheConsole(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	dev := acme.PuppetAgent("dev", nil)
	b := signedIn(t, s, s.Caller)
	b.open("/c/ACME/budgets")
	b.press("Set the allowance")
	b.send("Save allowance", "Runs for a task", "1", "Unpriced tokens for a task", "")
	s.Get(acme.Path).At("allowance").Is(M{"limitRuns": 1, "limitCostMicros": 50_000_000, "limitUnpricedTokens": nil})
	b.sees("$50.00", "No limit")

	_, p := dev.Start("Whole", nil)
	p.Call("create_task", M{"title": "Part"}).OK()
	p.Exit(0)
	b.open("/c/ACME/issues/ACME-2")
	b.sees("Shared with ACME-1", "1 of 1 run", "$0.00 of $50.00", "The allowance of ACME-1 is used up")
	b.inspect("issue-held")
	b.send("Grant as much again")
	dev.Next().Exit(0)

	b.open("/c/ACME/")
	b.sees("ACME-1 has used up its allowance", "2 of 2 runs")
	b.inspect("inbox-allowance")
	b.send("Grant as much again")
	b.sees("Nothing waits for you")
	s.Get("/api/issues/ACME-1").Has(M{"allowance.grants": 2})
}

func TestASignInLandsInTheCompanyThatWasAskedForAndNotInTheDemo(t *testing.T) {
	s := servertest.Start(t, "")
	s.Company("Demo")
	b := signedIn(t, s, s.Caller)
	b.until("the only company", `location.pathname === "/c/DEMO/"`)
	s.Company("Acme")
	s.Company("Other")
	b.open("/")
	b.until("the first real company", `location.pathname === "/c/ACME/"`)
	link := "/sign-in?company=OTHE#" + tokenOf(s.Post("/api/sign-in-links", nil).Created().Text("url"))
	b.open(link)
	b.until("the company in the link", `location.pathname === "/c/OTHE/"`)
	b.open(link)
	b.sees("This link has been used", "signed in already")
}

func TestNoKeyAcceptsAConfirmationAndAFieldThatWasPutBackFollowsOthersChanges(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	_, p := acme.PuppetAgent("dev", nil).Start("Drop the table", nil)
	p.Call("request_human_input", M{"kind": "request_confirmation", "payload": M{"prompt": "May I drop it?"}}).OK()
	b := signedIn(t, s, s.Caller)
	b.open("/c/ACME/issues/ACME-1")
	b.fill("A remark", "No.")
	b.run(chromedp.KeyEvent("\r"), chromedp.KeyEvent("\r", chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	b.settled()
	s.Get("/api/issues/ACME-1/interactions").Pluck("status").Are("pending")
	b.send("Reject")
	s.Get("/api/issues/ACME-1/interactions").Pluck("status").Are("rejected")

	acme.Issue("Blocker", nil)
	b.eval(`for (const text of ["x", ""]) document.querySelector("[name=blockedByIssueIds]").value = text`)
	s.Patch("/api/issues/ACME-1", M{"blockedByIssueIds": []string{"ACME-2"}}).OK()
	b.until("the new blocker", `document.querySelector("[name=blockedByIssueIds]").value === "ACME-2"`)
}

func TestAnIssueLeadsToAllItsSubIssuesAndRuns(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	dev := acme.Agent("dev", M{"command": []string{"true"}}).ID()
	for _, title := range []string{"The parent", "A stranger"} {
		s.AwaitIssue(acme.Issue(title, M{"assigneeAgentId": dev}).ID())
	}
	for range control.DefaultPageSize + 1 {
		acme.Issue("A child", M{"parentId": "ACME-1"})
	}
	v := visitorFor(t, s.Caller)
	page := v.wants(200, "GET", "/c/ACME/issues/ACME-1", "").body
	for link, shown := range map[string]string{"/c/ACME/issues?parentId=ACME-1": "Next page", "/c/ACME/runs?issueId=ACME-1": "The parent"} {
		if listed := v.wants(200, "GET", link, "").body; !strings.Contains(page, link) ||
			!strings.Contains(listed, shown) || strings.Contains(listed, "A stranger") {
			t.Errorf("%s is not linked, or shows: %s", link, listed)
		}
	}
	if last := v.wants(200, "GET", "/c/ACME/issues?parentId=ACME-2", "").body; !strings.Contains(last, "No issue matches") {
		t.Errorf("an issue with no sub-issues has: %s", last)
	}
}

func TestTheLastCallsOfALongRunShowTheirReceipts(t *testing.T) {
	s := servertest.Start(t, "")
	_, p := s.Company("Acme").PuppetAgent("dev", nil).Start("Report often", nil)
	for range 130 {
		p.Call("report_progress", M{"body": "Still here."}).OK()
	}
	p.Exit(0)
	s.AwaitRun(p.RunID)
	page := visitorFor(t, s.Caller).wants(200, "GET", "/c/ACME/runs/"+p.RunID, "").body
	if calls, receipts := strings.Count(page, "<p class=\"note\">Call "), strings.Count(page, ">Receipt<"); calls < 40 || receipts != calls {
		t.Errorf("%d calls show %d receipts", calls, receipts)
	}
}

func TestTheCheckIsShownWhereverAnIssuesStatusIs(t *testing.T) {
	s := servertest.Start(t, "")
	acme, repository := s.Company("Acme"), servertest.NewRepository(t)
	project := acme.Project("Site", M{"repository": repository.Dir, "check": "sh test.sh"}).ID()
	issue, p := acme.PuppetAgent("dev", nil).Start("Tie the knot", M{"projectId": project})
	p.Must("echo 'exit 1' >test.sh")
	p.Call("finish_task", M{"disposition": "needs_review", "summary": "Look."}).OK()
	p.Exit(0)
	s.AwaitIssue(issue.ID())
	b := signedIn(t, s, s.Caller)
	for _, page := range []string{"issues", "board", "issues/ACME-1", ""} {
		b.open("/c/ACME/" + page)
		b.until("the check on "+page, `[/check failed/i, /branch changes .*script:? test\.sh/].every(w => w.test(document.body.innerText))`)
		b.inspect("check-" + strings.ReplaceAll(page, "/", "-"))
	}
}
