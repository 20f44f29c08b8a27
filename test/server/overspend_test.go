package server_test

import "testing"

func TestARunThatHasReportedIsStoppedIfItsCostKeepsRising(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.budget(M{"limitCostMicros": 1_000_000, "period": "total"})
		_, p := c.ada.Start("Work", nil)
		p.Call("finish_task", M{"disposition": "done", "summary": "Done"}).OK()
		p.Tools.Post("/usage", M{"inputTokens": 10, "reportedCostMicros": 2_000_000}).Want(204)
		c.Await("the charge", func() bool { return c.acme.List("usage").Int("total.tokens") == 10 })
		p.Tools.Post("/usage", M{"inputTokens": 10, "reportedCostMicros": 9_000_000}).Want(204)
		c.AwaitRun(p.RunID).Has(M{"status": "cancelled"})
	})
}

func TestAQueuedRunThatABudgetCancelsIsNotCounted(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		for range 3 {
			c.waitingFor(c.ada.Assign("Work", nil))
		}
		budget := c.budget(M{"limitRuns": 2, "period": "total"})
		c.acme.List("usage").At("total").Has(M{"runs": 2})
		c.Patch(budget, M{"limitRuns": 3}).OK()
		c.Await("the third run", func() bool { return len(c.acme.List("runs?status=queued").Items()) == 3 })
	}, withoutLocalRunner)
}
