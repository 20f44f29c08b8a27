package server_test

import (
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestQuestionsApprovalsAndReviewsWaitUntilTheyAreDealtWith(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		issue, p := c.ada.Start("Climb", nil)
		asked := "/api/issues/ACME-1/interactions/" + p.Call("request_human_input", whichRope()).OK().Text("interaction.id")
		approval := p.Call("hire_agent", M{"name": "Cy"}).OK().Text("approvalId")
		p.Exit(0)
		c.settles(issue, "in_review", "succeeded")
		waiting := c.inbox("question", "approval").Has(M{"0.issueId": issue.ID(), "1.command": "belay approval approve " + approval})
		c.mentions(waiting.Text("0.detail")+waiting.Text("0.command"), "Which rope?", "belay issue answer ACME-1")
		for _, item := range waiting.Items() {
			c.Post("/api/notices/"+item.ID()+"/dismiss", nil).Refused(409, "conflict")
		}

		c.Post("/api/approvals/"+approval+"/approve", nil).OK()
		c.inbox("question")
		c.ada.Next().Exit(0)
		c.settles(issue, "in_review", "succeeded", "succeeded")
		c.Post(asked+"/respond", M{"answers": []M{{"questionId": "rope", "optionIds": []string{"a"}}}}).OK()
		c.inbox()

		p = c.ada.Next()
		p.Call("finish_task", M{"disposition": "needs_review", "summary": "See the knot."}).OK()
		p.Exit(0)
		c.AwaitIssue(issue.ID())
		c.inbox("review").Has(M{"0.title": "ACME-1 is ready for review: Climb", "0.detail": "See the knot."})
		c.Patch("/api/issues/ACME-1", M{"status": "done"}).OK()
		c.inbox()
	})
}

func TestANoticeGoesWithWhatItIsAbout(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		issue, p := c.ada.Start("Climb", nil)
		p.Call("request_human_input", confirmation(M{"continuationPolicy": "none"})).OK()
		approval := p.Call("hire_agent", M{"name": "Cy"}).OK().Text("approvalId")
		p.Exit(0)
		c.AwaitIssue(issue.ID())
		c.Delete("/api/agents/" + c.Get("/api/approvals/"+approval).OK().Text("hiredAgentId")).OK()
		// No run follows this answer, so the issue would otherwise wait unseen.
		c.Post("/api/issues/ACME-1/interactions/"+c.inbox("question").Text("0.subjectId")+"/accept", M{}).OK()
		c.inbox("review")

		c.Post("/api/issues/ACME-1/interactions", confirmation(M{})).Created()
		c.inbox("review", "question")
		c.Patch("/api/issues/ACME-1", M{"status": "cancelled"}).OK()
		c.inbox()
		c.acme.Issue("Read", M{"status": "in_review"})
		c.inbox("review")
		c.Delete("/api/issues/ACME-2").OK()
		c.inbox()
	})
}

func TestOnlyAnIssueThatNeedsAPersonIsToldOfAsBlocked(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		blocker := c.acme.Issue("Blocker", nil)
		c.acme.Issue("Set aside", M{"status": "blocked"})
		c.settles(c.ada.Assign("Dependant", M{"blockedByIssueIds": []string{blocker.ID()}}), "blocked")
		parent, p := c.ada.Start("Parent", nil)
		c.acme.Issue("Child", M{"parentId": parent.ID()})
		p.Call("block_task", M{"reason": "Waiting for the child."}).OK()
		p.Exit(0)
		c.settles(parent, "blocked", "succeeded")
		c.inbox()

		stuck, p := c.ada.Start("Stuck", nil)
		p.Call("block_task", M{"reason": "No rope."}).OK()
		p.Exit(0)
		c.settles(stuck, "blocked", "succeeded")
		first := c.inbox("blocked").Has(M{"0.detail": "No rope.", "0.dismissible": true}).Text("0.id")
		c.Post("/api/notices/"+first+"/dismiss", nil).OK()
		c.inbox()

		c.comment(stuck, "Take mine.")
		c.ada.Next().Exit(3)
		c.ada.Next().Exit(3)
		c.settles(stuck, "blocked", "succeeded", "failed", "failed")
		c.mentions(c.inbox("blocked").Text("0.detail"), "its retry did not succeed")
		c.comment(stuck, "Once more.")
		c.ada.Next()
		c.inbox()
	})
}

func TestAnUndeliveredBranchWaitsUntilARunDeliversIt(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		repository := servertest.NewRepository(t)
		issue, p := c.ada.Start("Work", M{"projectId": c.acme.Project("Site", M{"repository": repository.Dir}).ID()})
		repository.Git("checkout", "--quiet", "-B", "belay/ACME-1")
		p.Must("echo knot > work")
		p.Exit(0)
		c.settles(issue, "in_review", "succeeded")
		c.mentions(c.inbox("undelivered_branch").Text("0.detail"), "checked out")

		repository.Git("checkout", "--quiet", "main")
		c.comment(issue, "Deliver it.", "resume")
		c.ada.Next().Exit(0)
		c.settles(issue, "done", "succeeded", "succeeded")
		c.inbox("ready")
	})
}
