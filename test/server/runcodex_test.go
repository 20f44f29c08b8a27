package server_test

import (
	"testing"
	"time"

	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/testenv/servertest"
)

// assignToCodex assigns an issue to the real Codex. The proxy variable keeps any other request of Codex on loopback.
func (c climb) assignToCodex(model *scripted.Server) servertest.JSON {
	c.t.Helper()
	c.t.Cleanup(c.Stop)
	agent := c.acme.Agent("Cody", M{
		"provider": "codex", "command": []string{testenv.Codex(c.t)}, "model": "scripted", "baseUrl": model.BaseURL(),
		"env": M{codex.KeyVariable: "sk-invented-for-tests", "HTTPS_PROXY": model.URL},
	})
	return c.acme.Issue("Check the anchors", M{"assigneeAgentId": agent.ID()})
}

func TestAgentThatNeverReportsIsRemindedOnceAndThenReviewed(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		model := scripted.Start(t, scripted.Say("They look fine."), scripted.Say("As I said."))
		issue := c.assignToCodex(model)
		c.settles(issue, "in_review", "succeeded").Has(M{"0.report": nil})
		requests := model.Requests()
		if len(requests) != 2 {
			t.Fatalf("the model got %d requests, want the task and one reminder", len(requests))
		}
		c.mentions(requests[1].Prompt(), "without a report", "finish_task")
		c.mentions(c.conversation(issue), "also after a reminder")
	})
}

func TestReportAfterTheReminderCounts(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		model := scripted.Start(t, scripted.Say("They look fine."),
			scripted.CallTool("finish_task", `{"disposition":"done","summary":"All hold."}`), scripted.Say("Reported."))
		c.settles(c.assignToCodex(model), "done", "succeeded").Has(M{"0.usage.inputTokens": 3 * scripted.DefaultUsage().Input})
	})
}

func TestQuotaRefusalQueuesASuccessorForTheReset(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		reset := time.Now().Add(3 * time.Hour).UTC().Truncate(time.Second)
		issue := c.assignToCodex(scripted.Start(t, scripted.Forever(scripted.OutOfQuota(reset))))
		c.Await("the successor", func() bool { return len(c.runs(issue).Items()) > 1 })

		// Runs start oldest first, so a later one shows that the successor was passed over.
		later, p := c.ada.Start("Later", nil)
		p.Exit(0)
		c.settles(later, "done", "succeeded")

		runs := c.runs(issue)
		runs.Pluck("status").Are("failed", "queued")
		runs.Has(M{"1.wakeReason": "quota", "1.notBefore": reset, "1.contextDigest": runs.Text("0.contextDigest")})
		c.Get("/api/issues/" + issue.ID()).OK().Has(M{"status": "in_progress"})
	})
}
