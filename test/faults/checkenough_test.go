//go:build integration && linux

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// checkEnoughHappened fails a campaign that did too little work for its invariants to mean anything. It also prints the
// campaign's figures.
func (c *campaign) checkEnoughHappened(b database, took time.Duration) {
	mutations, repeated := map[string]int{}, 0
	for _, made := range c.calls {
		if made.effect != noEffect && made.fate == acknowledged {
			mutations[string(made.effect)]++
			repeated += min(made.sends-1, 1)
		}
	}
	issues, runs := tally(rows[string](b, `SELECT status FROM issues`)), tally(rows[string](b, `SELECT status FROM runs`))
	also := map[string]int{
		"mutations sent more than once": repeated,
		"failed blob writes":            c.pace.failedWrites,
		"writes to the forge":           len(c.forge.writes),
	}
	for _, a := range c.agents {
		also["answers through the gateway"] += a.modelAnswers
	}
	also["mutations by Codex"] = 0
	for _, made := range c.codex.calls {
		if made.fate == acknowledged {
			also["mutations by Codex"]++
		}
	}
	for name, query := range map[string]string{
		"retries":                   `runs WHERE wake_reason = 'retry'`,
		"leases that ran out":       `runs WHERE reason LIKE '%stopped renewing%'`,
		"pushes":                    `runs WHERE facts LIKE '%"delivery":"pushed"%'`,
		"merges":                    `issues WHERE merged <> '' AND project_id = '` + c.company.projectID + `'`,
		"merged pull requests":      `issues WHERE merged <> '' AND project_id = '` + c.company.forgeProjectID + `'`,
		"captures":                  `assets WHERE kind = 'capture'`,
		"events":                    `run_events`,
		"orders of unknown outcome": `receipts WHERE ` + b.unknownOutcome(),
	} {
		also[name] = int(b.number(`SELECT COUNT(*) FROM ` + query))
	}
	c.t.Logf("%v in %v\nfaults: %s\nissues: %s\nruns: %s\nacknowledged mutations: %s\nalso: %s\nheld until a fault: %s",
		c.size, took.Round(time.Second), counts(c.pace.struck), counts(issues), counts(runs), counts(mutations), counts(also),
		counts(c.pace.held))

	for _, k := range c.kinds() {
		also[k.name] = c.pace.struck[k.name]
	}
	for _, e := range []effect{aComment, aProject, anAttachment, anIssue, anOrder} {
		also[string(e)] = mutations[string(e)]
	}
	for name, count := range also {
		if count == 0 {
			c.violated("not vacuous", "there were none of: %s", name)
		}
	}
	if issues["done"] <= c.issues/2 {
		c.violated("not vacuous", "only %d issues are done", issues["done"])
	}
}

func counts(byName map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprint(name, " ", byName[name]))
	}
	return strings.Join(parts, ", ")
}
