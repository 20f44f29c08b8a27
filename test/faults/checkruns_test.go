//go:build integration && linux

package faults

import (
	"strings"
)

func (c *campaign) checkRuns(b database) {
	shownOnce := c.servers[0].clock.shownOnce
	b.forbid("one agent",
		`SELECT 'the runs ' || a.id || ' and ' || z.id || ' of ' || a.issue_identifier || ' overlap, or their fences do not grow'
		FROM runs a JOIN runs z ON z.issue_id = a.issue_id AND z.id <> a.id AND z.started_at >= a.started_at
		WHERE a.started_at > 0 AND (z.started_at < a.ended_at OR z.fence <= a.fence)
		AND `+shownOnce("a.started_at")+` AND `+shownOnce("z.started_at"))
	b.forbid("one agent", `SELECT 'the run ' || r.id || ' made ' || c.key || ' after its end'
		FROM receipts c JOIN runs r ON r.id = c.run_id WHERE c.created_at > r.ended_at AND `+shownOnce("r.ended_at"))

	b.forbid("done or blocked", `SELECT identifier || ' is ' || status FROM issues i WHERE status NOT IN ('done', 'blocked')
		AND NOT (status = 'in_review' AND EXISTS (SELECT 1 FROM runs WHERE issue_id = i.id AND `+c.metFullDisk()+`))`)
	b.forbid("done or blocked", `SELECT 'the run ' || id || ' is ' || status FROM runs WHERE ended_at = 0`)
	b.forbid("done or blocked", `SELECT identifier || ' is done, and no run of it succeeded' FROM issues i
		WHERE status = 'done' AND NOT EXISTS (SELECT 1 FROM runs WHERE issue_id = i.id AND status = 'succeeded' AND report = 'done')`)
	// A blocked issue must have a reason: an open sub-issue, or an explanation from its last run, written by the agent or
	// by Belay.
	b.forbid("done or blocked", `SELECT identifier || ' is blocked with no reason' FROM issues i
		JOIN runs r ON r.id = (SELECT id FROM runs WHERE issue_id = i.id ORDER BY id DESC LIMIT 1)
		WHERE i.status = 'blocked' AND NOT EXISTS (SELECT 1 FROM issues WHERE parent_id = i.id AND status <> 'done')
		AND NOT (EXISTS (SELECT 1 FROM notices WHERE issue_id = i.id) AND EXISTS (SELECT 1 FROM comments m WHERE m.issue_id = i.id
			AND (m.run_id = r.id AND r.report = 'blocked' OR m.created_at = r.ended_at AND r.reason <> ''
				AND m.body LIKE '%' || r.reason || '%')))`)
	// Only a killed agent process or a full disk may count as a failed run. Counting any other fault would unfairly use up
	// the one retry.
	b.forbid("fair retries", `SELECT 'the run ' || id || ' of ' || issue_identifier || ' ' || status || ': ' || reason FROM runs
		WHERE status IN ('failed', 'timed_out') AND reason NOT LIKE '%killed%' AND NOT `+c.metFullDisk())

	b.forbid("events", `SELECT 'the run ' || id || ' has a gap in its events' FROM runs r
		WHERE event_count <> (SELECT COUNT(*) FROM run_events WHERE run_id = r.id)
		OR event_count <> (SELECT COALESCE(MAX(seq), 0) FROM run_events WHERE run_id = r.id)`)
	// Every runner has reconnected and sent its buffered events, so even a run that the server gave up on has its end event.
	unsaved := c.runsHeldInMemory()
	for _, id := range rows[string](b, `SELECT id FROM runs r WHERE event_count > 0
		AND event_count <> (SELECT COALESCE(MIN(seq), 0) FROM run_events WHERE run_id = r.id AND kind = 'end')`) {
		if !unsaved[id] {
			c.violated("events", "the events of the run %s do not close with its one end", id)
		}
	}
	c.checkOutput(b)
}

// checkOutput checks the agents' numbered lines. Sequence numbers of events cannot show output that was lost or duplicated
// before it became an event.
func (c *campaign) checkOutput(b database) {
	type piece struct{ RunID, Text string }
	stored := map[string]string{}
	for _, p := range rows[piece](b, `SELECT run_id, text FROM run_events WHERE kind = 'output' AND name = 'stdout' ORDER BY run_id, seq`) {
		stored[p.RunID] += p.Text
	}
	succeeded, seen := tally(rows[string](b, `SELECT id FROM runs WHERE status = 'succeeded'`)), map[string]bool{}
	for _, a := range c.agents {
		if seen[a.RunID] {
			c.violated("one agent", "the run %s was started twice", a.RunID)
		}
		seen[a.RunID] = true
		var printed strings.Builder
		for number := range a.lines {
			printed.WriteString(line(number + 1))
		}
		if missing, isStart := strings.CutPrefix(printed.String(), stored[a.RunID]); !isStart || missing != "" && succeeded[a.RunID] > 0 {
			c.violated("events", "the run %s printed %d lines, and its events hold %q", a.RunID, a.lines, stored[a.RunID])
		}
	}
}
