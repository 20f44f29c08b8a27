package server_test

import (
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestCostComesFromTheTableThenTheProviderAndIsOtherwiseUnpriced(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		price := c.Post("/api/prices", M{
			"model": "Rope-1", "inputMicros": 2_000_000, "cachedInputMicros": 200_000, "cacheWriteMicros": 2_500_000, "outputMicros": 8_000_000,
		}).Created()
		c.Patch("/api/agents/"+c.ada.ID, M{"model": "rope-1"}).OK()
		site := c.acme.Project("Site", nil)
		run := func(fields M, check func(use func(M, M))) {
			issue, p := c.ada.Start("Work", fields)
			c.Get("/api/runs/" + p.RunID).OK().Has(M{"costMicros": nil, "unpricedTokens": 0})
			check(func(totals, want M) { c.uses(p, totals).Has(want) })
			p.Exit(0)
			c.settles(issue, "done", "succeeded")
			c.Delete("/api/issues/" + issue.ID()).OK()
		}
		run(M{"projectId": site.ID()}, func(use func(M, M)) {
			totals := M{"inputTokens": 1000, "cachedInputTokens": 400, "cacheWriteTokens": 100, "outputTokens": 50, "reportedCostMicros": 999_999}
			use(totals, M{"costMicros": 1000 + 80 + 250 + 400, "unpricedTokens": 0})
			c.Patch("/api/prices/"+price.ID(), M{"outputMicros": 1_000_000}).OK().Has(M{"inputMicros": 2_000_000})
			totals["outputTokens"] = 60
			use(totals, M{"costMicros": 1740})
		})
		run(nil, func(use func(M, M)) {
			use(M{"model": "billed", "inputTokens": 70}, M{"costMicros": nil, "unpricedTokens": 70})
			use(M{"model": "billed", "inputTokens": 90, "reportedCostMicros": 500}, M{"costMicros": 500, "unpricedTokens": 0})
		})
		run(nil, func(use func(M, M)) {
			use(M{"model": "unknown", "inputTokens": 30, "outputTokens": 3}, M{"costMicros": nil, "unpricedTokens": 33})
		})

		c.acme.List("usage?groupBy=agent").Has(M{"groups.0.agentName": "Ada"})
		c.Delete("/api/agents/" + c.ada.ID).OK()
		byModel := c.acme.List("usage?groupBy=model").Has(M{"total": M{
			"runs": 3, "tokens": 1183, "inputTokens": 1120, "cachedInputTokens": 400,
			"cacheWriteTokens": 100, "outputTokens": 63, "costMicros": 2240, "unpricedTokens": 33,
		}}).At("groups")
		byModel.Pluck("model").Are("rope-1", "billed", "unknown")
		byModel.Pluck("costMicros").Are(1740, 500, nil)
		byModel.Pluck("runs").Are(1, 1, 1)
		c.acme.List("usage?groupBy=project,agent").Has(M{"groups.0.agentId": c.ada.ID, "groups.0.agentName": nil}).At("groups").
			Pluck("projectName").Are("Site", nil)
		c.acme.List("usage?projectId=" + site.ID()).Has(M{"total.costMicros": 1740, "groups": []M{}})

		c.aDayPasses()
		first := c.acme.List("usage?groupBy=day").Text("groups.0.day")
		c.acme.List("usage?from=" + first + "&to=" + first).Has(M{"total.runs": 3, "total.tokens": 0, "total.costMicros": nil})
		c.acme.List("usage?from=9000-01-01").Has(M{"total.runs": 0, "total.tokens": 0})
		c.Company("Other").List("usage").Has(M{"total.runs": 0})
		for _, query := range []string{"from=yesterday", "from=2027-01-02&to=2027-01-01", "groupBy=colour"} {
			c.Get(c.acme.Path+"/usage?"+query).Refused(400, "invalid")
		}
	})
}

func TestThePriceTableStartsEmptyAndIsTheOperators(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		owner, draft := newPerson(c.Server, c.acme, "owner"), M{"model": "vendor/rope", "inputMicros": 5, "outputMicros": 7}
		owner.Get("/api/prices").OK().Are()
		owner.Post("/api/prices", draft).Refused(403, "forbidden")
		path := "/api/prices/" + c.Post("/api/prices", draft).Created().Has(M{"cachedInputMicros": 5, "cacheWriteMicros": 5}).ID()
		c.Post("/api/prices", M{"model": " Vendor/Rope", "inputMicros": 1, "outputMicros": 1}).Refused(409, "conflict")
		c.Patch(path, M{"inputMicros": -1}).Refused(400, "invalid")
		c.Patch(path, M{"inputMicros": 0.5}).Refused(400, "invalid")
		owner.Patch(path, M{"inputMicros": 0}).Refused(403, "forbidden")
		owner.Delete(path).Refused(403, "forbidden")
		owner.Get(path).OK().Has(draft)
		c.Delete(path).OK()
		c.Get(path).Refused(404, "not_found")
	})
}

func TestAShippedPriceAppliesUntilTheOperatorEntersOne(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		applies := func(model string) servertest.JSON {
			return c.Get("/api/effective-prices?model=" + model).OK().At("prices")
		}
		applies("GPT-5-Codex").Has(M{"0.model": "gpt-5", "0.source": "shipped", "0.inputMicros": 1_250_000})
		applies("models/gemini-2.5-pro").Has(M{"0.longContext.0.aboveInputTokens": 200_000, "0.longContext.0.outputMicros": 15_000_000})
		applies("unknown").Are()
		_, p := c.ada.Start("Work", nil)
		c.uses(p, M{"model": "gpt-5", "inputTokens": 1800, "cachedInputTokens": 800, "outputTokens": 10}).
			Has(M{"costMicros": 1250 + 100 + 100, "unpricedTokens": 0})

		c.Post("/api/prices", M{"model": "gpt-5", "inputMicros": 0, "outputMicros": 0}).Created()
		applies("gpt-5").Has(M{"0.source": "operator"})
		c.uses(p, M{"model": "gpt-5", "inputTokens": 9000, "cachedInputTokens": 800, "outputTokens": 10}).Has(M{"costMicros": 1450})
		all := c.Get("/api/effective-prices").OK().Has(M{"prices.0.model": "gpt-5", "prices.0.source": "operator", "prices.1.source": "shipped"})
		c.mentions(all.Text("shippedSource")+all.Text("shippedLicense"), "genai-prices", "MIT License")
	})
}
