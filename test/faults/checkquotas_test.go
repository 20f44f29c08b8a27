//go:build integration && linux

package faults

import (
	"fmt"
	"maps"
	"path"
	"syscall"
)

func (c *campaign) checkQuotas(b database) {
	b.forbid("quotas", `SELECT 'the run ' || id || ' counts other receipts than it has' FROM runs r
		WHERE receipt_count <> (SELECT COUNT(*) FROM receipts WHERE run_id = r.id)`)
	c.checkCharges(b)
	c.checkSpend(b)
}

// checkCharges compares each run's charged bytes with the bytes stored. The charge may be higher only if a fault interrupted
// one of the run's captures.
func (c *campaign) checkCharges(b database) {
	disturbed := map[string]bool{}
	for _, made := range c.calls {
		disturbed[made.runID] = disturbed[made.runID] || made.captures && !made.calm
	}
	type account struct {
		RunID         string
		Charged, Kept int64
	}
	var lost int64
	for _, a := range rows[account](b, `SELECT id, COALESCE((SELECT bytes FROM capture_charges WHERE run_id = r.id), 0),
		(SELECT COALESCE(SUM(byte_size), 0) FROM assets WHERE run_id = r.id AND kind = 'capture') FROM runs r`) {
		lost += a.Charged - a.Kept
		if a.Charged < a.Kept || a.Charged > runQuota || a.Charged > a.Kept && !disturbed[a.RunID] {
			c.violated("quotas", "the run %s was charged %d of %d bytes, and has %d in captures", a.RunID, a.Charged, runQuota, a.Kept)
		}
	}
	if reserved := b.number(`SELECT COALESCE(SUM(reserved), 0) FROM asset_slots`); reserved > lost {
		c.violated("quotas", "the company holds %d bytes for lost captures, and runs paid for %d", reserved, lost)
	}
}

// checkSpend follows tokens from the agents' reports through events and the ledger to the budget and the allowances.
func (c *campaign) checkSpend(b database) {
	type event struct{ RunID, Data string }
	used, output := map[string]int{}, map[string]int{}
	for _, e := range rows[event](b, `SELECT run_id, data FROM run_events WHERE kind = 'usage' ORDER BY run_id, seq`) {
		usage := decode[struct {
			Usage struct{ InputTokens, OutputTokens int }
		}](c, e.Data).Usage
		used[e.RunID], output[e.RunID] = usage.InputTokens, usage.OutputTokens
	}
	unsaved := c.runsHeldInMemory()
	for _, a := range c.agents {
		if unsaved[a.RunID] {
			continue
		}
		if used[a.RunID] < a.tokens {
			c.violated("quotas", "the run %s reported %d tokens, and its events have %d", a.RunID, a.tokens, used[a.RunID])
		}
		// These agents report no output, so all of it is the gateway's count.
		if charged := output[a.RunID] / answerTokens; charged < a.modelAnswers || charged > c.model.asked[a.RunID] {
			c.violated("quotas", "the run %s got %d of the model's %d answers, and was charged for %d",
				a.RunID, a.modelAnswers, c.model.asked[a.RunID], charged)
		}
	}
	type amount struct{ Runs, Input int }
	want := amount{Runs: int(b.number(`SELECT COUNT(*) FROM runs`))}
	for tokens := range maps.Values(used) {
		want.Input += tokens
	}
	ledger := rows[amount](b, `SELECT SUM(runs), SUM(input_tokens) FROM spend`)[0]
	if budget := decode[amount](c, rows[string](b, `SELECT spent FROM budgets`)[0]); ledger != want || budget != want {
		c.violated("quotas", "runs and tokens are %v, but %v in the ledger and %v in the budget", want, ledger, budget)
	}
	var allowances amount
	for _, text := range rows[string](b, `SELECT spent FROM allowances`) {
		spent := decode[amount](c, text)
		allowances = amount{allowances.Runs + spent.Runs, allowances.Input + spent.Input}
	}
	if allowances != want {
		c.violated("quotas", "runs and tokens are %v, but %v in the allowances", want, allowances)
	}
}

// checkSweep expires the uploads that faults interrupted, without waiting the usual quarter of an hour. A server must then
// free their reservations, so that the company's used quota equals what is stored.
func (c *campaign) checkSweep(b database) {
	_, err := b.Exec(`UPDATE asset_slots SET expires_at = 1 WHERE expires_at > 0`)
	c.need(err)
	c.startServer(c.servers[0])
	if err := c.poll(patience, func() error {
		if left := b.number(`SELECT COUNT(*) FROM asset_slots WHERE asset_id IS NULL`); left > 0 {
			return fmt.Errorf("%d slots are not swept", left)
		}
		return nil
	}); err != nil {
		c.violated("quotas", "%v", err)
	}
	store, err := c.blobs.open()
	c.need(err)
	assets, captures := tally(rows[string](b, `SELECT id FROM assets`)), tally(rows[string](b, `SELECT id FROM assets WHERE kind = 'capture'`))
	var stored int64
	c.need(store.Walk(c.ctx, "assets", func(key string) error {
		if assets[path.Base(key)] == 0 {
			c.violated("nothing left", "the blob %s has no asset", key)
		} else if captures[path.Base(key)] > 0 {
			size, err := store.Size(c.ctx, key)
			stored += size
			return err
		}
		return nil
	}))
	if held := get[struct{ CompanyBytes int64 }](c, "/api/runs/"+c.agents[0].RunID+"/capture-usage").CompanyBytes; held != stored {
		c.violated("quotas", "the company holds %d bytes, and its captures' blobs have %d", held, stored)
	}
	if _, err := c.try("belay", "verify"); err != nil {
		c.violated("verify", "%v", err)
	}
	c.endServer(c.servers[0], syscall.SIGTERM)
}
