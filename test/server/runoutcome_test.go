package server_test

import (
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAgentsReportSetsTheStatusUntilAPersonComments(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		for _, report := range []struct {
			tool, status string
			arguments    M
		}{
			{"block_task", "blocked", M{"reason": "Which rope?"}},
			{"finish_task", "in_review", M{"disposition": "needs_review", "summary": "Which rope?"}},
		} {
			issue, p := c.ada.Start("Tie in", nil)
			p.Call(report.tool, report.arguments).OK()
			p.Exit(0)
			c.settles(issue, report.status, "succeeded")
			c.mentions(c.conversation(issue), "Which rope?")

			c.comment(issue, "The red one.")
			c.ada.Next().Exit(0)
			c.settles(issue, "done", "succeeded", "succeeded")
		}
	})
}

func TestFailureIsRetriedOnceWithTheSameContextAndThenBlocks(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		issue, first := c.ada.Start("Bolt the route", nil)
		done := first.Call("report_progress", M{"body": "One bolt is in."}).OK()
		first.Call("finish_task", M{"disposition": "done", "summary": "A claim that the exit belies."}).OK()
		c.Put("/api/agents/"+c.ada.ID+"/instructions", M{"entryPath": "AGENTS.md", "files": M{"AGENTS.md": "Newer rules."}}).OK()
		first.Exit(3)

		retry := c.ada.Next()
		c.mentions(retry.Prompt, "status 3", "Do not repeat", "- report_progress: ", done.Text("commentId"))
		retry.Must(`test ! -s "$BELAY_INSTRUCTIONS"`)
		retry.Exit(4)
		runs := c.settles(issue, "blocked", "failed", "failed")
		runs.Has(M{"1.wakeReason": "retry", "1.previousRunId": first.RunID, "1.contextDigest": runs.Text("0.contextDigest")})
		c.mentions(c.conversation(issue), "status 4", "Comment to try again")

		c.comment(issue, "Once more.")
		fresh := c.ada.Next()
		fresh.Must(`grep "Newer rules" "$BELAY_INSTRUCTIONS"`)
		fresh.Exit(0)
		if c.settles(issue, "done", "failed", "failed", "succeeded").Text("2.contextDigest") == runs.Text("0.contextDigest") {
			t.Error("a person's comment should pin a new context")
		}
	})
}

func TestFailingCheckIsShownToTheNextRunAndBlocksAfterThree(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		project := c.acme.Project("Wall", M{"check": `echo "the knot is $(cat knot)"; grep -q tight knot`})
		issue, p := c.ada.Start("Tie the knot", M{"projectId": project.ID()})
		for _, knot := range []string{"loose", "slack"} {
			p.Must("echo " + knot + " >knot")
			p.Exit(0)
			p = c.ada.Next()
			c.mentions(p.Prompt, "the check failed", "the knot is "+knot)
			c.Get("/api/issues/ACME-1").OK().Has(M{"status": "in_progress"})
		}
		p.Must("echo undone >knot")
		p.Exit(0)
		c.settles(issue, "blocked", "succeeded", "succeeded", "succeeded").Pluck("wakeReason").Are("assigned", "check_failed", "check_failed")
		c.mentions(c.conversation(issue), "the knot is undone")

		c.comment(issue, "Pull harder.")
		p = c.ada.Next()
		p.Must("echo tight >knot")
		p.Exit(0)
		c.settles(issue, "done", "succeeded", "succeeded", "succeeded", "succeeded").Has(M{"3.check.passed": true})
	})
}

func TestMissingSecretFailsTheRunByName(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		stored := c.Post(c.acme.Path+"/secrets", M{"key": "gate-code", "value": "an older one"}).Created()
		c.Patch("/api/agents/"+c.ada.ID, M{"env": M{"CODE": M{"secret": "gate-code"}}}).OK()
		c.Delete("/api/secrets/" + stored.ID()).OK()
		issue := c.ada.Assign("Open the gate", nil)
		c.mentions(c.settles(issue, "blocked", "failed").Text("0.reason"), "gate-code")
		c.mentions(c.conversation(issue), "gate-code")

		c.Post(c.acme.Path+"/secrets", M{"key": "gate-code", "value": "open-sesame"}).Created()
		c.comment(issue, "It is there now.")
		p := c.ada.Next()
		c.mentions(p.Env["CODE"], "open-sesame")
		p.Exit(0)
		c.settles(issue, "done", "failed", "succeeded")
	})
}

func TestMissingSkillFailsTheRunByName(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		source := filepath.Join(t.TempDir(), "knots")
		servertest.WriteFile(t, filepath.Join(source, "SKILL.md"), "---\nname: knots\ndescription: How to tie them\n---\n")
		imported := c.Post(c.acme.Path+"/skills/import", M{"source": source}).Created()
		c.Put("/api/agents/"+c.ada.ID+"/skills", []M{{"key": "knots"}}).OK()
		c.Delete("/api/skills/" + imported.Text("skills.0.id")).OK()

		runs := c.settles(c.ada.Assign("Tie in", nil), "blocked", "failed").Has(M{"0.contextDigest": nil, "0.startedAt": nil})
		c.mentions(runs.Text("0.reason"), "knots")
	})
}
